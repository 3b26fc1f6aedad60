REPRO("B10", ordinary, "A memset node writes garbage after many other launches",
      "https://github.com/pytorch/pytorch/pull/197377") {
  hipModule_t module = load(R"(
extern "C" __global__ void put(int* to, int value) { *to = value; }
)");
  hipStream_t stream = new_stream();
  constexpr int kCells = 1024;
  int* target = device_ints(kCells, stream);
  int* other = device_ints(kCells, stream);
  hipMemsetParams area{};
  area.dst = target;
  area.elementSize = 1;
  area.width = area.pitch = kCells * sizeof(int);
  area.height = 1;
  area.value = 0x11;
  hipGraph_t graph = new_graph();
  hipGraphNode_t node = nullptr;
  CHECK(hipGraphAddMemsetNode(&node, graph, nullptr, 0, &area));
  hipGraphExec_t exec = instantiate(graph);

  // Enough to wrap the shared pool of arguments, in which the node's pattern lay.
  hipFunction_t put = function(module, "put");
  for (int round = 0; round < 30000; ++round) {
    launch(stream, put, other, round);
    CHECK(hipMemsetAsync(other, 0xee, kCells * sizeof(int), stream));
  }
  run(exec, stream);
  std::vector<int> cells(kCells);
  CHECK(hipMemcpy(cells.data(), target, kCells * sizeof(int), hipMemcpyDefault));
  for (const int cell : cells) expect("a filled word", cell, 0x11111111);
}
