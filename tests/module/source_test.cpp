// Ordinary HIP source: headers, templates and C++ names.

#include <numeric>

#include "core/file.hpp"
#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"
#include "tests/module/ordinary_source.hpp"

namespace reprise {
namespace {

namespace fs = std::filesystem;

const Module& ordinary() {
  // The second compilation comes from the cache, and the instances' symbols with it.
  static const Module module = (Module::compile(test::device(), test::kOrdinarySource, test::ordinary_options()),
                                Module::compile(test::device(), test::kOrdinarySource, test::ordinary_options()));
  return module;
}

template <class... Values>
int result_of(const Module& module, const char* name, Values... values) {
  const Pinned<int> out{test::device(), 1};
  Graph graph{test::device()};
  graph.launch(module.kernel<int*, Values...>(name), {}, out, values...);
  graph.instantiate().replay(Stream{test::device()}).wait();
  return out[0];
}

template <class T>
std::vector<T> results_of(const char* name, const Geometry& geometry, const std::vector<T>& inputs, std::size_t count) {
  const Stream stream{test::device()};
  const Buffer<T> in{test::device(), inputs.size()}, out{test::device(), count};
  test::upload(stream, inputs, in);
  Graph graph{test::device()};
  graph.fill(out, std::byte{0});
  graph.launch(ordinary().kernel<const T*, T*>(name), geometry, in, out);
  graph.instantiate().replay(stream);
  return test::download(stream, out);
}

TEST(Source, ATemplateGoesByTheNameThatAskedForItOrByItsOwn) {
  std::vector<int> numbers(256);
  std::iota(numbers.begin(), numbers.end(), 1);
  EXPECT_EQ(results_of("dsp::sum<int,64>", {4, 64}, numbers, 1), std::vector{32896});
  EXPECT_EQ(results_of("dsp::sum<float, 128>", {2, 128}, std::vector(256, 0.5F), 1), std::vector{128.0F});
  EXPECT_EQ(ordinary().function("dsp::sum<int, 2 * 32>").max_threads_per_block(), 64);
  EXPECT_EQ(ordinary().function("dsp::sum<float, 128>").max_threads_per_block(), 128);
  EXPECT_EQ(result_of(ordinary(), "size_of<short>", short{}), 2);
  EXPECT_EQ(result_of(ordinary(), "size_of<char>", 'x'), -1);
  EXPECT_ERROR(invalid_argument, "CompileOptions::instances", ordinary().function("dsp::sum<int, 32>"));
  EXPECT_ERROR(invalid_argument, "names several kernels", ordinary().function("dsp::sum"));
}

TEST(Source, OverloadsAndNamespacesGoByTheirCppNames) {
  EXPECT_EQ(result_of(ordinary(), "put(int *)"), 1);
  EXPECT_EQ(result_of(ordinary(), "put(int*, long long)", 7LL << 32), 7);
  EXPECT_ERROR(invalid_argument, "put(int*); put(int*, long long)", ordinary().function("put"));
  const Stream stream{test::device()};
  test::upload(stream, std::vector{40}, ordinary().global("dsp::calls"));
  stream.wait();
  EXPECT_EQ(result_of(ordinary(), "dsp::count"), 41);
}

TEST(Source, KernelsAreListedWithTheirParameters) {
  std::map<std::string, std::vector<std::size_t>> listed;
  for (const Function& function : ordinary().functions()) {
    listed[function.name()] = function.parameter_sizes().value();
    EXPECT_EQ(ordinary().function(function.name()).name(), function.name());
  }
  EXPECT_EQ(listed, (decltype(listed){{"dsp::count(int*)", {8}},
                                      {"dsp::sum<float, 128>(float const*, float*)", {8, 8}},
                                      {"dsp::sum<int, 64>(int const*, int*)", {8, 8}},
                                      {"halves", {8, 8}},
                                      {"library", {8, 8}},
                                      {"put(int*)", {8}},
                                      {"put(int*, long long)", {8, 8}},
                                      {"size_of<char>(int*, char)", {8, 1}},
                                      {"size_of<short>(int*, short)", {8, 2}}}));
}

TEST(Source, AKernelMayBeDeclaredInAnyWay) {
  const Module module = Module::compile(test::device(), R"(
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
__device__ float4 operator+(float4 a, float4) { return a; }
void __global__ first(int* __restrict__ out) { *out = (make_float4(1, 0, 0, 0) + make_float4(9, 9, 9, 9)).x; }
namespace a::b { __global__ void second(int*); }
__global__ void a::b::second(int* out) { *out = 2; }
extern "C" { __launch_bounds__(32) __global__ void third(int* out) { *out = dim3{3}.x; } }
__global__ auto fourth(int* out, int value = 0) -> void { *out = value + std::fmax(__half2float(half{1.5f} * half{2}), -1.0f); }
template <class T> struct Box { T value; };
template <int N = 1 << 1, class... T> __global__ void __launch_bounds__(32 * N, 1) fifth(int* out, T... x) {
  extern __shared__ __align__(16) char bytes[];
  *out = (N + ... + x.value);
}
template __global__ void fifth<3, Box<int>>(int*, Box<int>);
)",
                                        {.instances = {"third", "&fifth<2>", "&fifth<2>"}});
  EXPECT_EQ(result_of(module, "first"), 1);
  EXPECT_EQ(result_of(module, "a::b::second"), 2);
  EXPECT_EQ(result_of(module, "third"), 3);
  EXPECT_EQ(result_of(module, "fourth", 1), 4);
  EXPECT_EQ(result_of(module, "fifth<3, Box<int>>", 2), 5);
  EXPECT_EQ(module.function("third").max_threads_per_block(), 32);
  EXPECT_EQ(module.function("fifth<2>").max_threads_per_block(), 64);
  EXPECT_EQ(module.function("fifth<3, Box<int>>").max_threads_per_block(), 96);
}

TEST(Source, HalvesRoundAsTheFormatDoes) {
  // 0.1 is 0x2e66 as a half. 0.09998 + 2.5 rounds to 1331 / 512; 1.19995 to 1229 / 1024, whose square is near 1475 /
  // 1024.
  EXPECT_EQ(results_of<float>("halves", {}, {0.1F, 2.5F}, 7),
            (std::vector<float>{0x2e66, 1331.0F / 512, 1475.0F / 1024, 64, 2.5F, 7, 2}));
}

TEST(Source, TheRuntimeHeaderHasVectorsAndIntrinsics) {
  EXPECT_EQ(results_of<float>("library", {1, 67, 4}, {1, 2.5F}, 7), (std::vector<float>{33, 7, -1.5F, 4, 2.5F, 4, 68}));
}

TEST(Source, AWrongInstanceIsAClearError) {
  const auto compile = [](const char* instance) {
    Module::compile(test::device(), "template <int> __global__ void k() {}", {.instances = {instance}});
  };
  EXPECT_ERROR(compilation, "absent", compile("absent<1>"));
  for (const char* instance : {"", "k<1>;\n#error"})
    EXPECT_ERROR(invalid_argument, "not a kernel's name", compile(instance));
}

class Headers : public ::testing::Test {
 protected:
  void save(const fs::path& name, std::string_view text) const {
    fs::create_directories((folder.path() / name).parent_path());
    write_file(folder.path() / name, std::as_bytes(std::span{text}));
  }
  int value_after(const std::string& start) const {
    return result_of(
        Module::compile(test::device(), start + "\n__global__ void k(int* out) { *out = VALUE; }", options), "k");
  }
  std::ptrdiff_t cache_entries() const { return std::distance(fs::directory_iterator{cache.path()}, {}); }

  const test::TemporaryFolder folder, cache;
  const test::ScopedVariable variable{"REPRISE_CACHE_DIR", cache.path()};
  CompileOptions options{.name = folder.path() / "main.hip", .include_folders = {folder.path() / "lib"}};
};

TEST_F(Headers, AChangeInANestedOneIsCompiled) {
  save("outer.h", "\xef\xbb\xbf#pragma once\r\n#include <deep/inner.h>\r\nconstexpr int VALUE = INNER; // no newline");
  save("lib/deep/inner.h", "#include \"../../outer.h\"\n#include \"last.h\"");
  save("lib/deep/last.h", "#define INNER 1");
  const std::string start =
      "/* first */ # include\"outer.h\"\n#if __has_include(\"./outer.h\")\n#include "
      "\"./outer.h\"\n#else\n#error\n#endif";
  EXPECT_EQ(value_after(start), 1);
  EXPECT_EQ(value_after(start), 1);
  EXPECT_EQ(cache_entries(), 1);
  save("lib/deep/last.h", "#define INNER 2");
  EXPECT_EQ(value_after(start), 2);
  options.headers["last.h"] = "#define INNER 3";
  EXPECT_EQ(value_after(start), 3);
}

TEST_F(Headers, ANewOneThatHidesAnotherIsCompiled) {
  save("lib/value.h", "#define VALUE 1");
  EXPECT_EQ(value_after("#include \"value.h\""), 1);
  save("value.h", "#define VALUE 2");
  EXPECT_EQ(value_after("#include \"value.h\""), 2);
}

TEST_F(Headers, SourceThatLeavesOneToTheCompilerIsNotCached) {
  EXPECT_EQ(value_after("#if 0\n#include <absent.h>\n#endif\n#define VALUE 4"), 4);
  EXPECT_EQ(cache_entries(), 0);
  EXPECT_ERROR(compilation, "absent.h", value_after("#include \"absent.h\""));
}

TEST_F(Headers, TextThatOnlyLooksLikeAnIncludeStaysText) {
  save("a.h", "");
  EXPECT_EQ(value_after("// #include <b.h>\nconstexpr int VALUE = sizeof R\"(\n#include \"a.h\")\";"), 16);
  EXPECT_EQ(cache_entries(), 1);
}

TEST_F(Headers, ErrorsHaveTheirOwnFileAndLine) {
  const bool is_nvrtc = test::device().info().provider == Provider::cuda;
  save("bad.h", "#include <hip/hip_fp16.h>\n\n__device__ int x = oops;");
  EXPECT_ERROR(compilation, is_nvrtc ? "bad.h(3)" : "bad.h:3:", value_after("#include \"bad.h\""));
  EXPECT_ERROR(compilation, is_nvrtc ? "main.hip(2)" : "main.hip:2:", value_after("#include <hip/hip_runtime.h>"));
  save("wide.h", std::string_view{"\xff\xfei\0", 4});
  EXPECT_ERROR(invalid_argument, "wide.h' holds a zero byte", value_after("#include \"wide.h\""));
}

}  // namespace
}  // namespace reprise
