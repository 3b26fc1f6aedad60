REPRO("B01c", ordinary, "Stream capture misses a module's launch", "https://github.com/ROCm/hip/issues/2450") {
  hipModule_t module = load(R"(
extern "C" __global__ void count(int* counter) { ++*counter; }
)");
  hipStream_t stream = new_stream();
  hipFunction_t count = function(module, "count");
  int* counter = pinned_ints(1);
  hipGraph_t graph = nullptr;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  launch(stream, count, counter);
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipStreamSynchronize(stream));
  expect("the number of runs during capture", *counter, 0);
  run(instantiate(graph), stream);
  expect("the number of runs", *counter, 1);
}
