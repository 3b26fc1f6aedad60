REPRO("B05", risky, "Get, edit and set of a node's arguments frees the caller's memory",
      "https://github.com/ROCm/clr/issues/138") {
  // A trap for ported code: the array belongs to the node, and neither vendor promises that it may be edited.
  hipModule_t module = load(R"(
extern "C" __global__ void put(int* to, int value) { *to = value; }
)");
  int* cell = pinned_ints(1);
  hipGraph_t graph = new_graph();
  hipGraphNode_t node = add_kernel(graph, {}, function(module, "put"), cell, 1);
  hipKernelNodeParams edited{};
  CHECK(hipGraphKernelNodeGetParams(node, &edited));
  int on_the_stack = 2;
  edited.kernelParams[1] = &on_the_stack;
  CHECK(hipGraphKernelNodeSetParams(node, &edited));
  run(instantiate(graph), new_stream());
  CHECK(hipGraphDestroy(graph));
  expect("the output", *cell, 2);
}
