REPRO("B17", risky, "Instantiating a deep graph overflows the host's stack",
      "https://github.com/pytorch/pytorch/issues/155720") {
  hipModule_t module = load(R"(
extern "C" __global__ void count(int* counter) { ++*counter; }
)");
  hipStream_t stream = new_stream();
  int* counter = device_ints(1, stream);
  run(instantiate(new_chain(100000, function(module, "count"), counter)), stream);
  expect("the number of runs", read_back(counter, stream), 100000);
}
