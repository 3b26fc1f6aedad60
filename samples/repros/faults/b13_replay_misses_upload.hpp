REPRO("B13", ordinary, "A replay misses an upload queued just before it", "https://github.com/ROCm/hip/issues/3902") {
  hipModule_t module = load(R"(
extern "C" __global__ void tally(const int* round, int* seen) { ++seen[*round]; }
)");
  hipStream_t stream = new_stream();
  constexpr int kRounds = 1000;
  int* rounds = pinned_ints(kRounds + 1);
  for (int round = 1; round <= kRounds; ++round) rounds[round] = round;
  for (const int length : {1, 256, 1024}) {
    int* current = device_ints(1, stream);
    int* seen = device_ints(kRounds + 1, stream);
    hipGraphExec_t exec = instantiate(new_chain(length, function(module, "tally"), current, seen));
    for (int round = 1; round <= kRounds; ++round) {
      CHECK(hipMemcpyAsync(current, rounds + round, sizeof(int), hipMemcpyDefault, stream));
      CHECK(hipGraphLaunch(exec, stream));
    }
    for (int round = 1; round <= kRounds; ++round) {
      expect("the number of nodes that saw one round", read_back(seen + round, stream), length);
    }
  }
}
