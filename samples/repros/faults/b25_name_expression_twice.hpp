REPRO("B25", ordinary, "Compiling a name expression a second time gives the wrong kernel",
      "https://github.com/cupy/cupy/pull/5920") {
  hipStream_t stream = new_stream();
  int* cell = pinned_ints(1);
  const std::vector<std::string> expressions{"put<1>", "put<2>"};
  for (int round = 0; round < 2; ++round) {
    hiprtcProgram program = compile("template <int N> __global__ void put(int* to) { *to = N; }", expressions);
    std::size_t size = 0;
    CHECK(hiprtcGetCodeSize(program, &size));
    std::string code(size, '\0');
    CHECK(hiprtcGetCode(program, code.data()));
    hipModule_t module = nullptr;
    CHECK(hipModuleLoadData(&module, code.data()));
    for (int value = 1; value <= 2; ++value) {
      const char* symbol = nullptr;
      CHECK(hiprtcGetLoweredName(program, expressions[value - 1].c_str(), &symbol));
      launch(stream, function(module, symbol), cell);
      CHECK(hipStreamSynchronize(stream));
      expect(round == 0 ? "the first program's output" : "the second program's output", *cell, value);
    }
    CHECK(hipModuleUnload(module));
    CHECK(hiprtcDestroyProgram(&program));
  }
}
