REPRO("B21", ordinary, "Loading and unloading a module leaks file descriptors",
      "https://github.com/ROCm/MIOpen/issues/2223") {
  const std::string& code = code_for(R"(
extern "C" __global__ void count(int* counter) { ++*counter; }
)");
  std::FILE* file = std::tmpfile();
  if (file == nullptr || std::fwrite(code.data(), code.size(), 1, file) != 1 || std::fflush(file) != 0) {
    conclude(2, "cannot write a temporary file");
  }
  const std::string path = "/proc/self/fd/" + std::to_string(fileno(file));
  const auto open_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      hipModule_t module = nullptr;
      CHECK(hipModuleLoad(&module, path.c_str()));
      function(module, "count");
      CHECK(hipModuleUnload(module));
    }
    int count = 0;
    for (int descriptor = 0; descriptor < 4096; ++descriptor) count += fcntl(descriptor, F_GETFD) >= 0 ? 1 : 0;
    return count;
  };
  const int before = open_after(10);
  const int lost = open_after(200) - before;
  if (lost >= 100) fail("200 rounds left " + std::to_string(lost) + " descriptors open");
}
