// The kernel that decides whether a conditional's body runs.

#if defined(SETS_HANDLE) && defined(__REPRISE_CPU__)
inline void cudaGraphSetConditional(Size handle, unsigned value) { *reinterpret_cast<unsigned*>(handle) = value; }
#elif defined(SETS_HANDLE)
extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(Size handle, unsigned value);
#endif

/// One thread. `latch` holds whether the body runs, and how often it has. The test fails unless `before` is null or
/// holds: that is the latch of the conditional round this one, or from the second pass on this one's own.
extern "C" __global__ void reprise_test(const char* condition, unsigned bytes, unsigned wanted, unsigned most,
                                        const unsigned* before, unsigned* latch, unsigned* report, Size handle) {
  bool is_set = false;
  for (unsigned at = 0; at < bytes; ++at) is_set |= load<char>(condition + at) != 0;
  const unsigned passes = before == latch ? load<unsigned>(latch + 1) : 0;
  const unsigned runs = (before == nullptr || load<unsigned>(before) != 0) && passes < most && is_set == (wanted != 0);
  store(latch, runs);
  store(latch + 1, passes + runs);
  if (report != nullptr) store(report, runs);
#if defined(SETS_HANDLE)
  cudaGraphSetConditional(handle, runs);
#endif
}
