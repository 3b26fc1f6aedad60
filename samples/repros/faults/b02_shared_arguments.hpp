REPRO("B02", ordinary, "Graphs that share a kernel all run with the newest arguments",
      "https://github.com/ROCm/hip/issues/2550") {
  hipModule_t module = load(R"(
extern "C" __global__ void put(int* to, int value) { *to = value; }
)");
  hipStream_t stream = new_stream();
  hipFunction_t put = function(module, "put");
  int* cells = pinned_ints(3);
  hipGraph_t first = new_graph();
  hipGraph_t second = new_graph();
  add_kernel(first, {}, put, cells, 10);
  add_kernel(second, {}, put, cells + 1, 11);
  add_kernel(second, {}, put, cells + 2, 12);
  run(instantiate(first), stream);
  run(instantiate(second), stream);
  for (int index = 0; index < 3; ++index) expect("a node's output", cells[index], 10 + index);
}
