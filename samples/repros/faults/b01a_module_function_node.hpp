REPRO("B01a", ordinary, "A module's function is refused as a kernel node", "https://github.com/ROCm/hip/issues/2450") {
  hipModule_t module = load(R"(
extern "C" __global__ void count(int* counter) { ++*counter; }
)");
  int* counter = pinned_ints(1);
  hipGraph_t graph = new_graph();
  add_kernel(graph, {}, function(module, "count"), counter);
  run(instantiate(graph), new_stream());
  expect("the number of runs", *counter, 1);
}
