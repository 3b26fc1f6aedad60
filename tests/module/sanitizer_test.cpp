// Built only with a sanitizer, which must see into kernels that are compiled at run time.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstdio>
#include <thread>

#include "core/file.hpp"
#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

// The barriers put each access on a fiber that has been left and entered again.
constexpr const char* kSource = R"(
__device__ void put(int* cells, int count) {
  __syncthreads();
  cells[threadIdx.x + count - blockDim.x] = 1;
  __syncthreads();
}
__device__ int table[64];
extern "C" __global__ void buffer(int* out, int count) { put(out, count); }
extern "C" __global__ void global(int*, int count) { put(table, count); }
extern "C" __global__ void local(int* out, int count) { int cells[64] = {}; put(cells, count); out[threadIdx.x] = cells[1]; }
extern "C" __global__ void dynamic_shared(int*, int count) { extern __shared__ int cells[]; put(cells, count); }
extern "C" __global__ void static_shared(int* out, int count) {
  __shared__ int cells[64];
  cells[threadIdx.x + count - blockDim.x] = 1;
  __syncthreads();
  out[threadIdx.x] = cells[1];
}
// Two launches meet, which orders nothing, and then write the same cells.
__device__ int arrived;
extern "C" __global__ void race(int* out, int count) {
  if (threadIdx.x == 0) for (atomicAdd(&arrived, 1); atomicAdd(&arrived, 0) < 2;) {}
  put(out, count);
})";

/// Writes up to cell `count` of 64, from each of some streams, with no order between them.
void run(const char* name, int count, int stream_count = 1) {
  const Device cpu = Device::open("cpu");
  const Buffer<int> out{cpu, 64};
  const auto kernel = Module::compile(cpu, kSource, {.name = "planted.hip"}).kernel<int*, int>(name);
  std::vector<Stream> streams;
  std::vector<Executable> executables;
  for (int index = 0; index < stream_count; ++index) {
    Graph graph{cpu};
    graph.launch(kernel, {1, 64, 64 * sizeof(int)}, out, count);
    executables.push_back(graph.instantiate());
    streams.emplace_back(cpu);
  }
  for (int index = 0; index < stream_count; ++index) executables[index].replay(streams[index]);
}

#if defined(__SANITIZE_ADDRESS__)
TEST(SanitizerDeathTest, AnOverrunInAKernelIsCaught) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const auto& [name, report] : {std::pair{"buffer", "heap-buffer-overflow"},
                                     {"global", "global-buffer-overflow"},
                                     {"local", "stack-buffer-overflow"},
                                     {"dynamic_shared", "use-after-poison"},
                                     {"static_shared", "index 64 out of bounds"}}) {
    run(name, 64);
    EXPECT_DEATH(run(name, 65), report) << name;
  }
}
#else
TEST(SanitizerDeathTest, ARaceBetweenKernelsIsCaught) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  run("buffer", 64);
  EXPECT_DEATH((run("race", 64, 2), std::abort()), "ThreadSanitizer: data race");
}

/// Puts pages where another thread's file has been, unseen by the sanitizer as the loader's are, and writes to them.
void load_over_an_unmapped_file() {
  const test::TemporaryFolder folder;
  const std::vector<std::byte> bytes(4096 + 300);
  write_file(folder.path() / "file", bytes);
  std::atomic<const std::byte*> address = nullptr;
  const std::jthread reader{[&] {
    const std::byte* mapped = map_file(folder.path() / "file").bytes.data();
    address.store(mapped, std::memory_order_relaxed);
  }};
  while (address.load(std::memory_order_relaxed) == nullptr) std::this_thread::yield();
  auto* pages = const_cast<std::byte*>(address.load(std::memory_order_relaxed));
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
  if (::syscall(SYS_mmap, pages, bytes.size(), PROT_WRITE, kFlags, -1, 0) < 0) {
    std::perror("cannot map pages where the file was");
    std::abort();
  }
  std::ranges::copy(bytes, pages);
}

TEST(SanitizerDeathTest, AnUnmappedFileRacesWithNothing) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((load_over_an_unmapped_file(), std::exit(0)), ::testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace reprise

#endif
