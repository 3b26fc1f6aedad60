REPRO("B06", ordinary, "Every update takes device memory until the exec is destroyed",
      "https://github.com/ROCm/rocm-systems/issues/10713") {
  hipModule_t module = load(R"(
struct Large { int values[256]; };
extern "C" __global__ void put(int* to, Large large) { *to = large.values[255]; }
)");
  hipStream_t stream = new_stream();
  int* cell = pinned_ints(1);
  struct {
    int values[256];
  } large{};
  hipGraph_t graphs[2];
  for (hipGraph_t& graph : graphs) {
    ++large.values[255];
    graph = new_chain(32, function(module, "put"), cell, large);
  }
  hipGraphExec_t exec = instantiate(graphs[1]);
  run(exec, stream);

  const long long before = free_bytes();
  for (int round = 0; round < 2000; ++round) {
    hipGraphNode_t culprit = nullptr;
    hipGraphExecUpdateResult result{};
    CHECK(hipGraphExecUpdate(exec, graphs[round % 2], &culprit, &result));
    run(exec, stream);
    expect("the output", *cell, round % 2 + 1);
  }
  const long long lost = (before - free_bytes()) >> 20;
  if (lost >= 32) fail("2,000 updates of 32 nodes took " + std::to_string(lost) + " MiB");
}
