REPRO("B12", ordinary, "A host node reads stale pinned memory",
      "https://github.com/ROCm/legacy-rocm-build/issues/6343") {
  hipModule_t module = load(R"(
extern "C" __global__ void put(int* to, int value) { *to = value; }
)");
  hipStream_t stream = new_stream();
  int* cells = pinned_ints(2);
  hipGraph_t graph = new_graph();
  hipGraphNode_t writer = add_kernel(graph, {}, function(module, "put"), cells, 42);
  const hipHostNodeParams reader{[](void* data) { static_cast<int*>(data)[1] = *static_cast<int*>(data); }, cells};
  hipGraphNode_t node = nullptr;
  CHECK(hipGraphAddHostNode(&node, graph, &writer, 1, &reader));
  hipGraphExec_t exec = instantiate(graph);
  for (int round = 0; round < 100; ++round) {
    cells[0] = cells[1] = 0;
    run(exec, stream);
    expect("what the host node read", cells[1], 42);
  }
}
