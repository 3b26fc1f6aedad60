REPRO("B19", ordinary, "Destroying an exec frees nothing until a synchronise",
      "https://github.com/ROCm/pytorch/pull/1472") {
  hipModule_t module = load(R"(
extern "C" __global__ void count(int* counter) { ++*counter; }
)");
  hipStream_t stream = new_stream();
  int* counter = device_ints(1, stream);
  hipGraph_t graph = new_chain(4, function(module, "count"), counter);
  for (int round = 0; round < 500; ++round) {
    hipGraphExec_t exec = instantiate(graph);
    CHECK(hipGraphLaunch(exec, stream));
    // Polling, since a synchronise would release what is held.
    while (hipStreamQuery(stream) == hipErrorNotReady) usleep(10);
    CHECK(hipGraphExecDestroy(exec));
  }
  const long long before = free_bytes();
  CHECK(hipDeviceSynchronize());
  const long long held = (free_bytes() - before) >> 20;
  expect("the number of runs", read_back(counter, stream), 2000);
  if (held >= 32) fail("500 destroyed execs held " + std::to_string(held) + " MiB until a synchronise");
}
