REPRO("B01b", ordinary, "A kernel without arguments is refused as a node", "https://github.com/ROCm/hip/issues/2450") {
  hipModule_t module = load(R"(
__device__ int ticks;
extern "C" __global__ void tick() { ++ticks; }
)");
  hipStream_t stream = new_stream();
  hipGraph_t graph = new_graph();
  // Both kernelParams and extra are null, as a plain launch allows.
  const hipKernelNodeParams tick = parameters(function(module, "tick"), nullptr);
  hipGraphNode_t node = nullptr;
  CHECK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &tick));
  run(instantiate(graph), stream);

  void* ticks = nullptr;
  std::size_t bytes = 0;
  CHECK(hipModuleGetGlobal(&ticks, &bytes, module, "ticks"));
  expect("the number of runs", read_back(ticks, stream), 1);
}
