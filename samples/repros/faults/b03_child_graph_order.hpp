REPRO("B03", risky, "A child graph crashes, or runs before its dependencies",
      "https://github.com/ROCm/hipamd/issues/31") {
  hipModule_t module = load(R"(
extern "C" __global__ void slow_put(int* to, int value) {
  for (volatile int spin = 0; spin < 1000000; spin = spin + 1) {}
  *to = value;
}
extern "C" __global__ void copy(const int* from, int* to) { *to = *from; }
)");
  hipStream_t stream = new_stream();
  int* host = pinned_ints(3);
  int* device = device_ints(4, stream);
  host[0] = 7;

  hipGraph_t child = new_graph();
  add_kernel(child, {}, function(module, "copy"), device, device + 2);
  add_kernel(child, {}, function(module, "copy"), device + 1, device + 3);

  hipGraph_t graph = new_graph();
  Nodes inputs{nullptr, add_kernel(graph, {}, function(module, "slow_put"), device + 1, 8)};
  hipGraphNode_t inner = nullptr;
  hipGraphNode_t download = nullptr;
  CHECK(hipGraphAddMemcpyNode1D(inputs.data(), graph, nullptr, 0, device, host, sizeof(int), hipMemcpyDefault));
  CHECK(hipGraphAddChildGraphNode(&inner, graph, inputs.data(), inputs.size(), child));
  CHECK(hipGraphAddMemcpyNode1D(&download, graph, &inner, 1, host + 1, device + 2, 2 * sizeof(int), hipMemcpyDefault));
  run(instantiate(graph), stream);
  expect("what the child read behind a copy", host[1], 7);
  expect("what the child read behind a slow kernel", host[2], 8);
}
