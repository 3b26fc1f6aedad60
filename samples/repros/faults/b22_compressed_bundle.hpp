REPRO("B22", risky, "A compressed bundle with a version 1 header crashes the loader",
      "https://github.com/ROCm/clr/issues/99") {
  if (!is_amd_runtime()) not_applicable("only AMD's loader reads offload bundles");
  const std::string& code = code_for(R"(extern "C" __global__ void nothing() {})");
  const auto number = [](unsigned long long value, int bytes) {
    return std::string(reinterpret_cast<const char*>(&value), bytes);
  };
  const std::string id = "hipv4-amdgcn-amd-amdhsa--" + architecture();
  std::string plain = "__CLANG_OFFLOAD_BUNDLE__" + number(1, 8) + number(4096, 8) + number(code.size(), 8);
  plain += number(id.size(), 8) + id;
  plain.resize(4096);
  plain += code;

  // A zstd frame of stored blocks needs no library.
  std::string frame = "\x28\xb5\x2f\xfd\xa0" + number(plain.size(), 4);
  for (std::size_t first = 0; first < plain.size(); first += 4096) {
    const std::string block = plain.substr(first, 4096);
    frame += number(block.size() << 3 | (first + 4096 >= plain.size() ? 1 : 0), 3) + block;
  }

  // Success or an error code passes: the fault is the crash. The hash is made up.
  const std::string hash = number(0x7edcba9876543210, 8);
  const std::string starts[] = {number(1, 2) + number(1, 2) + number(plain.size(), 4),
                                number(2, 2) + number(1, 2) + number(24 + frame.size(), 4) + number(plain.size(), 4),
                                number(3, 2) + number(1, 2) + number(32 + frame.size(), 8) + number(plain.size(), 8)};
  for (const std::string& start : starts) {
    const std::string bundle = std::string{"CCOB"}.append(start).append(hash).append(frame);
    hipModule_t module = nullptr;
    if (hipModuleLoadData(&module, bundle.data()) != hipSuccess) continue;
    function(module, "nothing");
    CHECK(hipModuleUnload(module));
  }
}
