REPRO("B18", ordinary, "A stream stays unusable after a failed or finished capture",
      "https://github.com/ROCm/hip/issues/3876") {
  hipModule_t module = load(R"(
extern "C" __global__ void count(int* counter) { ++*counter; }
)");
  hipStream_t stream = new_stream();
  hipStream_t side = new_stream();
  hipFunction_t count = function(module, "count");
  // Where a capture misses launches (B01c), the two streams run them at once, so each has its own counter.
  int* counters = pinned_ints(2);
  hipEvent_t event = nullptr;
  CHECK(hipEventCreateWithFlags(&event, hipEventDisableTiming));
  hipGraph_t graph = nullptr;
  const auto capture_and_run = [&] {
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    launch(stream, count, counters);
    CHECK(hipEventRecord(event, stream));
    CHECK(hipStreamWaitEvent(side, event, 0));
    launch(side, count, counters + 1);
    CHECK(hipEventRecord(event, side));
    CHECK(hipStreamWaitEvent(stream, event, 0));
    CHECK(hipStreamEndCapture(stream, &graph));
    run(instantiate(graph), stream);
  };
  capture_and_run();
  capture_and_run();

  // Allocating is forbidden during a capture, so these two calls may fail.
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  void* memory = nullptr;
  (void)hipHostMalloc(&memory, 4096, 0);
  (void)hipStreamEndCapture(stream, &graph);
  hipStreamCaptureStatus status{};
  CHECK(hipStreamIsCapturing(stream, &status));
  expect("the status after a spoilt capture", status, hipStreamCaptureStatusNone);
  capture_and_run();
  CHECK(hipStreamSynchronize(side));
  expect("the number of runs", counters[0] + counters[1], 6);
}
