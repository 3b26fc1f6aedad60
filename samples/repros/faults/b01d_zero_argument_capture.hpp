REPRO("B01d", ordinary, "A kernel without arguments cannot be captured", "https://github.com/ROCm/hip/issues/2450") {
  hipModule_t module = load(R"(
__device__ int ticks;
extern "C" __global__ void tick() { ++ticks; }
)");
  hipStream_t stream = new_stream();
  hipFunction_t tick = function(module, "tick");
  hipGraph_t graph = nullptr;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  CHECK(hipModuleLaunchKernel(tick, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
  CHECK(hipStreamEndCapture(stream, &graph));
  // Twice, so that a launch which ran instead of being captured cannot pass.
  hipGraphExec_t exec = instantiate(graph);
  run(exec, stream);
  run(exec, stream);

  void* ticks = nullptr;
  std::size_t bytes = 0;
  CHECK(hipModuleGetGlobal(&ticks, &bytes, module, "ticks"));
  expect("the number of runs", read_back(ticks, stream), 2);
}
