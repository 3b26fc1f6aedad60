REPRO("B09", ordinary, "A disabled node drops its edges", "https://github.com/ROCm/rocm-systems/issues/11359") {
  // Reported for the classic path only: on Linux, set DEBUG_HIP_GRAPH_CLASSIC_PATH=1.
  hipModule_t module = load(R"(
extern "C" __global__ void put(int* to, int value) { *to = value; }
extern "C" __global__ void slow_put(int* to, int value) {
  for (volatile int spin = 0; spin < 1000000; spin = spin + 1) {}
  *to = value;
}
extern "C" __global__ void copy(const int* from, int* to) { *to = *from; }
)");
  if (hipGraphNodeSetEnabled == nullptr) not_applicable("the runtime has no hipGraphNodeSetEnabled");
  hipStream_t stream = new_stream();
  hipFunction_t put = function(module, "put");
  int* const written = device_ints(18, stream);
  int* const seen = pinned_ints(6);
  hipGraph_t graph = new_graph();
  Nodes links;
  for (int group = 0; group < 6; ++group) {
    hipGraphNode_t writer = add_kernel(graph, {}, function(module, "slow_put"), written + group, 1);
    links.push_back(add_kernel(graph, {writer}, put, written + 6 + group, 1));
    // A second parent moves the reader to another of the runtime's streams.
    hipGraphNode_t other = add_kernel(graph, {}, put, written + 12 + group, 1);
    add_kernel(graph, {other, links.back()}, function(module, "copy"), written + group, seen + group);
  }
  hipGraphExec_t exec = instantiate(graph);
  for (hipGraphNode_t link : links) CHECK(hipGraphNodeSetEnabled(exec, link, 0));
  run(exec, stream);
  for (int group = 0; group < 6; ++group) expect("what a reader saw", seen[group], 1);
}
