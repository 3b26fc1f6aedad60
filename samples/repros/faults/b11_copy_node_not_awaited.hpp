REPRO("B11", ordinary, "A device-to-device copy node is not waited for on the first launch",
      "https://github.com/ROCm/hip/issues/3882") {
  hipModule_t module = load(R"(
extern "C" __global__ void put(int* to, int value) { *to = value; }
extern "C" __global__ void copy(const int* from, int* to) { *to = *from; }
)");
  hipStream_t stream = new_stream();
  constexpr std::size_t kCells = 25 << 20;
  int* from = device_ints(kCells, stream);
  int* to = device_ints(kCells, stream);
  int* host = pinned_ints(3);
  // Later launches of an exec are right, so each trial has a new one.
  for (int trial = 1; trial <= 5; ++trial) {
    hipGraph_t graph = new_graph();
    hipGraphNode_t writer = add_kernel(graph, {}, function(module, "put"), from + kCells - 1, trial);
    for (int branch = 1; branch <= 2; ++branch) {
      hipEvent_t event = nullptr;
      hipGraphNode_t download = nullptr;
      hipGraphNode_t record = nullptr;
      CHECK(hipEventCreateWithFlags(&event, hipEventDisableTiming));
      CHECK(hipGraphAddMemcpyNode1D(&download, graph, &writer, 1, host + branch, from, sizeof(int), hipMemcpyDefault));
      CHECK(hipGraphAddEventRecordNode(&record, graph, &download, 1, event));
    }
    hipGraphNode_t copy = nullptr;
    CHECK(hipGraphAddMemcpyNode1D(&copy, graph, &writer, 1, to, from, kCells * sizeof(int), hipMemcpyDefault));
    add_kernel(graph, {copy}, function(module, "copy"), to + kCells - 1, host);
    run(instantiate(graph), stream);
    expect("what the kernel behind the copy read", *host, trial);
  }
}
