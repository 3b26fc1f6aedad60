REPRO("B08", ordinary, "A 2D memset node on hipMalloc memory cannot be updated",
      "https://github.com/ROCm/hip/issues/3888") {
  hipStream_t stream = new_stream();
  int* cells = device_ints(1024, stream);
  hipMemsetParams area{};
  area.dst = cells;
  area.elementSize = 1;
  area.width = 256;
  area.pitch = 1024;
  area.height = 4;
  area.value = 1;
  hipGraph_t graphs[] = {new_graph(), new_graph()};
  hipGraphNode_t node = nullptr;
  for (hipGraph_t graph : graphs) CHECK(hipGraphAddMemsetNode(&node, graph, nullptr, 0, &area));

  hipGraphExec_t exec = instantiate(graphs[0]);
  hipGraphExecUpdateResult result{};
  CHECK(hipGraphExecUpdate(exec, graphs[1], &node, &result));
  run(exec, stream);
  expect("the start of the last row", read_back(cells + 768, stream), 0x01010101);
}
