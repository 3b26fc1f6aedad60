REPRO("B16", ordinary, "The launch of a long chain hangs", "https://github.com/ROCm/rocm-systems/pull/3196") {
  hipModule_t module = load(R"(
extern "C" __global__ void count(int* counter) { ++*counter; }
)");
  hipStream_t stream = new_stream();
  for (const int length : {2, 257, 20000}) {
    int* counter = device_ints(1, stream);
    hipGraphExec_t exec = instantiate(new_chain(length, function(module, "count"), counter));
    run(exec, stream);
    for (int round = 0; round < 3; ++round) CHECK(hipGraphLaunch(exec, stream));
    expect("the number of runs", read_back(counter, stream), 4 * length);
  }
}
