REPRO("B23", ordinary, "2^32 or more work-items in one dimension wrap silently",
      "https://github.com/ROCm/hip/issues/2253") {
  hipModule_t module = load(R"(
extern "C" __global__ void last(int* blocks) {
  if (threadIdx.x == 0 && blockIdx.x == gridDim.x - 1) *blocks = gridDim.x;
}
)");
  hipStream_t stream = new_stream();
  constexpr int kBlocks = (1 << 24) + 4;
  hipFunction_t last = function(module, "last");
  int* blocks = pinned_ints(1);
  void* arguments[] = {&blocks};
  hipKernelNodeParams huge = parameters(last, arguments);
  huge.gridDim.x = kBlocks;
  huge.blockDim.x = 256;

  // Each way of launching must either refuse the grid or run all of it.
  if (hipModuleLaunchKernel(last, kBlocks, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr) == hipSuccess) {
    CHECK(hipStreamSynchronize(stream));
    expect("the number of blocks of a launch", *blocks, kBlocks);
  }
  const auto run_or_refuse = [&](hipGraphExec_t exec, const char* what) {
    *blocks = 0;
    if (hipGraphLaunch(exec, stream) != hipSuccess) return;
    CHECK(hipStreamSynchronize(stream));
    expect(what, *blocks, kBlocks);
  };
  hipGraph_t graph = new_graph();
  hipGraphNode_t node = nullptr;
  if (hipGraphAddKernelNode(&node, graph, nullptr, 0, &huge) == hipSuccess) {
    run_or_refuse(instantiate(graph), "the number of blocks of a node");
  }
  graph = new_graph();
  node = add_kernel(graph, {}, last, blocks);
  hipGraphExec_t exec = instantiate(graph);
  if (hipGraphExecKernelNodeSetParams(exec, node, &huge) == hipSuccess) {
    run_or_refuse(exec, "the number of blocks of an updated node");
  }
}
