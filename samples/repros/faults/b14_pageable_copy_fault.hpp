REPRO("B14", risky, "hipMemcpyAsync of pageable memory faults the GPU",
      "https://github.com/ROCm/rocm-systems/issues/4817") {
  // The report has no small reproducer, so this is a stress test, and a pass proves little.
  hipStream_t stream = new_stream();
  for (int round = 1; round <= 20; ++round) {
    const std::size_t cells = (round % 4 + 1) * 1'000'003;
    const std::vector<int> sent(cells, round);
    std::vector<int> received(cells);
    int* device = device_ints(cells, stream);
    CHECK(hipMemcpyAsync(device, sent.data(), cells * sizeof(int), hipMemcpyDefault, stream));
    CHECK(hipMemcpyAsync(received.data(), device, cells * sizeof(int), hipMemcpyDefault, stream));
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipFree(device));
    if (received != sent) fail("round " + std::to_string(round) + " came back changed");
  }
}
