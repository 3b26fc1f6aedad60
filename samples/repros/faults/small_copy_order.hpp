REPRO("small-copy", ordinary, "A small copy does not keep its place in the stream",
      "https://github.com/ROCm/hip/issues/3314") {
  hipModule_t module = load(R"(
extern "C" __global__ void slow_swap(int* cell, int* seen) {
  for (volatile int spin = 0; spin < 1000000; spin = spin + 1) {}
  *seen = *cell;
  *cell = -1;
}
)");
  hipStream_t stream = new_stream();
  constexpr int kMostCells = 1 << 19;
  int* device = device_ints(kMostCells, stream);
  int* seen = pinned_ints(1);
  int* received = pinned_ints(kMostCells);
  std::vector<int> pageable(kMostCells);
  int before = 0;
  // The runtime changes its way of copying at 16 KB and at 1 MB.
  for (int* sent : {pinned_ints(kMostCells), pageable.data()}) {
    for (const int cells : {1, 10, 256, 3000, 5000, 200000, kMostCells}) {
      *sent = before + 1;
      launch(stream, function(module, "slow_swap"), device, seen);
      CHECK(hipMemcpyAsync(device, sent, cells * sizeof(int), hipMemcpyDefault, stream));
      CHECK(hipMemcpyAsync(received, device, cells * sizeof(int), hipMemcpyDefault, stream));
      CHECK(hipStreamSynchronize(stream));
      expect("what the kernel before the upload read", *seen, before);
      expect("what the upload left", read_back(device, stream), *sent);
      expect("what the download behind it read", *received, *sent);
      ++before;
    }
  }
}
