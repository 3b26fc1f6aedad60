// Comes before each file of this folder. Their kernels count their checks, and report the last line that fails.
struct Report {
  int checks, failed_line;
};
#define CHECK(...) (atomicAdd(&report->checks, 1), (__VA_ARGS__) ? 0 : atomicMax(&report->failed_line, __LINE__))
// Keeps the compiler from computing a result itself.
template <class T>
__device__ T opaque(T value) {
  volatile T copy = value;
  return copy;
}
