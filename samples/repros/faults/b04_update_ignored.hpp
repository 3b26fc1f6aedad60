REPRO("B04", ordinary, "An update of a kernel node is ignored", "https://github.com/ROCm/clr/issues/42") {
  hipModule_t module = load(R"(
extern "C" __global__ void put(int* to, int value) { to[blockIdx.x] = value; }
)");
  hipStream_t stream = new_stream();
  int* const cells = pinned_ints(3);
  int* to = cells;
  int value = 1;
  void* arguments[] = {&to, &value};
  hipKernelNodeParams put = parameters(function(module, "put"), arguments);
  hipGraph_t graph = new_graph();
  hipGraphNode_t node = nullptr;
  CHECK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &put));
  hipGraphExec_t exec = instantiate(graph);
  run(exec, stream);

  const auto update_and_run = [&] {
    CHECK(hipGraphExecKernelNodeSetParams(exec, node, &put));
    run(exec, stream);
  };
  value = 2;
  update_and_run();
  expect("the output after a new value", cells[0], 2);
  to = cells + 1;
  update_and_run();
  expect("the output after a new pointer", cells[1], 2);
  put.gridDim.x = 2;
  update_and_run();
  expect("the output after a new grid", cells[2], 2);
}
