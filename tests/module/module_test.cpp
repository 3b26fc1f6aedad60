#include "core/file.hpp"
#include "module/compile.hpp"
#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

constexpr const char* kSource = R"(
#ifndef VALUE
#define VALUE 1
#endif
__device__ int table[3] = {4, 5, 6};
extern "C" __global__ void value(int* out) { *out = VALUE * table[1]; }
extern "C" __global__ __launch_bounds__(2 * 32, 1) void scale(float* x, double by) { *x *= by; }
)";

int value_of(const Function& function) {
  const Pinned<int> out{test::device(), 1};
  Graph graph{test::device()};
  graph.launch(Kernel<int*>{function}, {}, out);
  graph.instantiate().replay(Stream{test::device()}).wait();
  return out[0];
}

Function compiled(std::string_view source, const CompileOptions& options = {}) {
  return Module::compile(test::device(), source, options).function("value");
}

TEST(Module, AFunctionOutlivesItsModuleHandle) { EXPECT_EQ(value_of(compiled(kSource)), 5); }

TEST(Module, DefinesReachTheSourceAndStayOnOneLine) {
  EXPECT_EQ(value_of(compiled(kSource, {.defines = {"A", "B=\\", "VALUE=(A + 2)"}})), 15);
  for (const char* define : {"", "=1", "A B", "A=1\n#error"}) {
    EXPECT_ERROR(invalid_argument, "NAME=VALUE", compiled(kSource, {.defines = {define}}));
  }
}

TEST(Module, SourceAsAnEditorSavesItCompiles) {
  std::string saved = "\xef\xbb\xbf// Größe\r\n";
  for (const char c : std::string_view{kSource}) saved += c == '\n' ? "\r\n" : std::string{c};
  EXPECT_EQ(value_of(compiled(saved + "// no last newline", {.name = "a \"b\"\\\n/é.hip"})), 5);
  EXPECT_ERROR(invalid_argument, "UTF-8", compiled(std::string_view{"\xff\xfei\0n\0t\0", 8}));
}

TEST(Module, ACompileErrorHasTheUsersFileAndLine) {
  const std::string source =
      "extern \"C\" __global__ void __launch_bounds__(\n64) a() {\n}\n\n__device__ int x = oops;";
  const bool is_nvrtc = test::device().info().provider == Provider::cuda;
  EXPECT_ERROR(compilation,
               is_nvrtc ? "mine.hip(5)" : "mine.hip:5:", compiled(source, {.name = "mine.hip", .defines = {"A"}}));
}

TEST(Module, BrokenSourceIsACompileErrorWhateverItLacks) {
  for (const char* source :
       {"__global__", "__global__ void k(", "__global__ void k() {", "__global__ __launch_bounds__(",
        "extern __shared__ int x[]", "auto s = R\"x(", "char c = '"}) {
    EXPECT_ERROR(compilation, "does not compile", compiled(source)) << source;
  }
}

TEST(Module, KernelTypesAreCheckedAgainstTheCodeObject) {
  const Module module = Module::compile(test::device(), kSource);
  const auto scale = module.kernel<float*, double>("scale");
  EXPECT_EQ(scale.name(), "scale");
  EXPECT_EQ(scale.max_threads_per_block(), 64);
  EXPECT_ERROR(invalid_argument, "takes 2 arguments, not 1", module.kernel<float*>("scale"));
  EXPECT_ERROR(invalid_argument, "argument 2 of kernel 'scale' takes 8 bytes, not 4",
               module.kernel<float*, float>("scale"));
  EXPECT_ERROR(invalid_argument, "no kernel 'absent'", module.function("absent"));
  EXPECT_ERROR(invalid_argument, "no kernel 'table'", module.function("table"));
  EXPECT_ERROR(invalid_argument, "empty", module.function(""));
}

TEST(Module, MultiplyAddsAreFusedUnlessThatIsForbidden) {
  // x * x is 1 + 2^-11 + 2^-24, and rounding it to a float drops the last term.
  const auto results = [](bool fp_contract) {
    constexpr const char* kResiduals = R"(extern "C" __global__ void k(float* v) {
      v[0] = v[0] * v[0] + v[2];
      v[1] = fmaf(v[1], v[1], v[2]);
    })";
    const Pinned<float> values{test::device(), 3};
    values[0] = values[1] = 1 + 0x1p-12F;
    values[2] = -(1 + 0x1p-11F);
    Graph graph{test::device()};
    graph.launch(Module::compile(test::device(), kResiduals, {.fp_contract = fp_contract}).kernel<float*>("k"), {},
                 values);
    graph.instantiate().replay(Stream{test::device()}).wait();
    return std::vector{values[0], values[1]};
  };
  EXPECT_EQ(results(false), (std::vector{0.0F, 0x1p-24F}));
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  if (test::device().info().provider != Provider::cuda) GTEST_SKIP() << "instrumented kernels are built with -Og";
#endif
  EXPECT_EQ(results(true), (std::vector{0x1p-24F, 0x1p-24F}));
}

TEST(Module, AGlobalIsMemoryThatKeepsItsModule) {
  const Stream stream{test::device()};
  const Array<int> orphan{Module::compile(test::device(), kSource).global("table")};
  const Module module = Module::compile(test::device(), kSource);
  test::upload(stream, std::vector{7, 8, 9}, module.global("table"));
  EXPECT_EQ(test::download(stream, orphan), (std::vector{4, 5, 6}));
  EXPECT_EQ(value_of(module.function("value")), 8);
  EXPECT_ERROR(invalid_argument, "no variable 'absent'", module.global("absent"));
}

TEST(Module, LoadsFromAFileAndFromMemory) {
  const test::TemporaryFolder folder;
  std::vector<std::byte> code = compile_code_object(test::target(), kSource);
  write_file(folder.path() / "code.co", code);
  EXPECT_EQ(value_of(Module::load(test::device(), folder.path() / "code.co").function("value")), 5);
  const Module module = Module::load(test::device(), code);
  std::ranges::fill(code, std::byte{0});
  EXPECT_EQ(value_of(module.function("value")), 5);
}

TEST(Module, ABadImageIsAClearError) {
  const test::TemporaryFolder folder;
  const auto path = folder.path() / "code.co";
  EXPECT_ERROR(io, "code.co", Module::load(test::device(), path));
  write_file(path, {});
  EXPECT_ERROR(invalid_argument, "code.co': the code object is empty", Module::load(test::device(), path));
  EXPECT_ERROR(invalid_argument, "not a code object", Module::load(test::device(), std::as_bytes(std::span{"x"})));
  const std::vector<std::byte> code = compile_code_object(test::target(), kSource);
  for (const std::size_t size : {4UL, 64UL, code.size() / 2, code.size() - 1}) {
    EXPECT_ERROR(invalid_argument, "truncated", Module::load(test::device(), std::span{code}.first(size))) << size;
  }
  EXPECT_ERROR(invalid_argument, "unknown architecture 'mi300'", compile_code_object("mi300", kSource));
}

TEST(Module, CompilesFromSeveralThreads) {
  const test::TemporaryFolder folder;
  const test::ScopedVariable cache{"REPRISE_CACHE_DIR", folder.path()};
  std::vector<std::future<int>> values;
  for (const char* define : {"VALUE=1", "VALUE=1", "VALUE=2", "VALUE=2"}) {
    values.push_back(
        std::async(std::launch::async, [=] { return value_of(compiled(kSource, {.defines = {define}})); }));
  }
  for (int index = 0; index < 4; ++index) EXPECT_EQ(values[index].get(), 5 * (1 + index / 2));
}

}  // namespace
}  // namespace reprise
