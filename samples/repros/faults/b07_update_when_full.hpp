REPRO("B07", risky, "With memory full, an update crashes or keeps the old arguments",
      "https://github.com/ROCm/rocm-systems/issues/10021") {
  hipModule_t module = load(R"(
struct Large { int values[256]; };
extern "C" __global__ void put(int* to, Large large) { *to = large.values[255]; }
)");
  std::size_t available = 0;
  std::size_t total = 0;
  CHECK(hipMemGetInfo(&available, &total));
  if (total == static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))) {
    not_applicable("the device's memory is all of the host's");
  }
  hipStream_t stream = new_stream();
  int* cell = pinned_ints(1);
  struct {
    int values[256];
  } large{};
  hipGraph_t graphs[2];
  for (hipGraph_t& graph : graphs) {
    ++large.values[255];
    graph = new_chain(512, function(module, "put"), cell, large);
  }
  hipGraphExec_t exec = instantiate(graphs[1]);
  run(exec, stream);

  for (std::size_t bytes = std::size_t{1} << 30; bytes >= 1 << 16; bytes /= 2) {
    for (void* block = nullptr; hipMalloc(&block, bytes) == hipSuccess;) {
    }
  }
  for (int round = 0; round < 100; ++round) {
    hipGraphNode_t culprit = nullptr;
    hipGraphExecUpdateResult result{};
    // To report an error is the right answer.
    if (hipGraphExecUpdate(exec, graphs[round % 2], &culprit, &result) != hipSuccess) return;
    const hipError_t launched = hipGraphLaunch(exec, stream);
    if (launched == hipErrorOutOfMemory) return;
    check(launched, "hipGraphLaunch");
    CHECK(hipStreamSynchronize(stream));
    expect("the output after an update that reported success", *cell, round % 2 + 1);
  }
}
