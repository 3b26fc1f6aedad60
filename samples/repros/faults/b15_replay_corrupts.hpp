REPRO("B15", intermittent, "A long chain replays wrongly in some processes", "https://github.com/ROCm/clr/issues/279") {
  // About one process in five was affected: run this 20 times.
  hipModule_t module = load(R"(
extern "C" __global__ void stir(unsigned* state, unsigned step) { *state = *state * 1664525u + step; }
)");
  hipStream_t stream = new_stream();
  hipFunction_t stir = function(module, "stir");
  int* states = device_ints(2, stream);
  hipGraph_t graph = new_graph();
  Nodes last;
  for (int step = 0; step < 1000; ++step) last = {add_kernel(graph, last, stir, states, step)};
  hipGraphExec_t exec = instantiate(graph);
  for (int round = 0; round < 5; ++round) {
    CHECK(hipGraphLaunch(exec, stream));
    for (int step = 0; step < 1000; ++step) launch(stream, stir, states + 1, step);
    expect("the replay's result", read_back(states, stream), read_back(states + 1, stream));
  }
}
