// The readers and the headers against the vendors' real compilers. Nothing here runs device code.

#include <elf.h>

#include <algorithm>

#include "driver/cpu/process.hpp"
#include "driver/elf.hpp"
#include "driver/hip/metadata.hpp"
#include "module/bytes.hpp"
#include "module/code_object.hpp"
#include "module/compile.hpp"
#include "module/containers.hpp"
#include "module/names.hpp"
#include "tests/driver/harness.hpp"
#include "tests/module/language_files.hpp"
#include "tests/module/ordinary_source.hpp"
#include "tests/module/packing.hpp"

namespace reprise {
namespace {

using Sizes = std::vector<std::size_t>;
using Names = std::vector<std::string>;

constexpr std::string_view kSource = R"(
struct Mixed { char c; double d; };
__attribute__((device)) int table[3] = {4, 5, 6};
__attribute__((device, noinline)) int helper(int i) { return table[i]; }
extern "C" __attribute__((global)) void none() {}
extern "C" __attribute__((global)) void some(short i, float* p, Mixed m) { *p = helper(i) + m.d; }
)";

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span{text}); }

/// Reads all that there is to read.
Names read_all(std::string_view file) {
  Names targets;
  for (const Variant& variant : variants_of(bytes_of(file))) {
    target_of(variant.code.bytes);
    kernels_of(variant.code.bytes);
    has_mutable_globals(variant.code.bytes);
    targets.push_back(variant.target);
  }
  return targets;
}

/// `file` was built from kSource.
void expect_read(const std::string& file, const Names& targets) {
  EXPECT_EQ(read_all(file), targets);
  for (const Variant& variant : variants_of(bytes_of(file))) {
    EXPECT_EQ(kernels_of(variant.code.bytes), (KernelTable{{"none", Sizes{}}, {"some", Sizes{2, 8, 16}}}));
    EXPECT_TRUE(has_mutable_globals(variant.code.bytes));
  }
}

/// A changed byte may go unseen, but must never be followed out of the file.
void expect_damage_survived(const std::string& file) {
  int refused = 0;
  for (std::size_t at = 0; at < file.size(); at += at < 128 ? 1 : 29) {
    EXPECT_THROW(read_all(file.substr(0, at)), Error) << "cut at " << at;
    std::string changed = file;
    changed[at] = static_cast<char>(~changed[at]);
    try {
      read_all(changed);
    } catch (const Error& error) {
      EXPECT_TRUE(error.code() == ErrorCode::invalid_argument || error.code() == ErrorCode::unsupported)
          << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, 8);
}

void expect_ordinary_source_compiles(const std::string& architecture) {
  const Compiled compiled = compile_source(architecture, test::kOrdinarySource, test::ordinary_options());
  EXPECT_EQ(target_of(compiled.code), architecture);
  const KernelTable kernels = kernels_of(compiled.code);
  EXPECT_EQ(kernels.size(), 9);
  EXPECT_EQ(kernels.at(compiled.symbols.at("dsp::sum<float, 128>")), (Sizes{8, 8}));
  EXPECT_TRUE(std::ranges::any_of(
      kernels, [](const auto& kernel) { return names::is_name_of("dsp::sum<int, 64>", kernel.first); }));

  const CompileOptions faulty{.name = "mine.hip", .headers = {{"a/b.h", "\n\nint x = oops;"}}};
  const bool is_nvrtc = architecture.starts_with("sm_");
  EXPECT_ERROR(compilation,
               is_nvrtc ? "a/b.h(3)" : "a/b.h:3:", compile_source(architecture, "#include <a/b.h>", faulty));
  EXPECT_ERROR(compilation, is_nvrtc ? "mine.hip(2)" : "mine.hip:2:",
               compile_source(architecture, "#include <cstdint>\noops x;", faulty));
  EXPECT_FALSE(has_mutable_globals(compile_code_object(
      architecture, "template <int N> __global__ void k(int* x) { *x = N; }", {.instances = {"k<1>"}})));
}

#define SKIP_WITHOUT(...)         \
  try {                           \
    __VA_ARGS__;                  \
  } catch (const Error& error) {  \
    GTEST_SKIP() << error.what(); \
  }

TEST(HipRtc, CompilesOrdinarySource) {
  SKIP_WITHOUT(driver::hip::compiler())
  expect_ordinary_source_compiles("gfx90a");
}

TEST(HipRtc, AStaticVariableBesideAGroupIsMutable) {
  SKIP_WITHOUT(driver::hip::compiler())
  EXPECT_TRUE(has_mutable_globals(compile_code_object("gfx90a", R"(#include <hip/hip_cooperative_groups.h>
__device__ int next(cooperative_groups::thread_block) { static int calls; return atomicAdd(&calls, 1); }
__global__ void k(int* x) { *x = next(cooperative_groups::this_thread_block()); })")));
}

TEST(HipRtc, ItsCodeObjectIsRead) {
  SKIP_WITHOUT(driver::hip::compiler())
  const std::string code{text_of(compile_code_object("gfx1030", kSource))};
  expect_read(code, {"gfx1030"});
  expect_damage_survived(code);
  EXPECT_ERROR(invalid_argument, "it holds code for gfx1030", Module::load(Device::open("cpu:gfx942"), bytes_of(code)));
}

TEST(Nvrtc, CompilesOrdinarySource) {
  SKIP_WITHOUT(driver::cuda::compiler())
  expect_ordinary_source_compiles("sm_90");
}

TEST(Nvrtc, CompilesTheKernelLanguage) {
  SKIP_WITHOUT(driver::cuda::compiler())
  for (const auto& [file, kernels] : {std::pair{"waves", 3}, {"groups", 5}, {"numbers", 6}, {"failures", 5}}) {
    const std::vector<std::byte> code = compile_code_object("sm_90", test::language_file(file));
    EXPECT_EQ(kernels_of(code).size(), kernels) << file;
    EXPECT_FALSE(has_mutable_globals(code)) << file;
  }
}

TEST(Nvrtc, AConstantIsNotAMutableGlobal) {
  SKIP_WITHOUT(driver::cuda::compiler())
  const auto is_mutable = [](const std::string& declaration, const std::string& use) {
    return has_mutable_globals(
        compile_code_object("sm_90", "#include \"a.h\"\n__global__ void k(float* x, int i) { " + use + "; }",
                            {.headers = {{"a.h", declaration}}}));
  };
  EXPECT_FALSE(is_mutable(R"(
#define TWICE(x) \
  (2 * (x))
constexpr int kA = 3, kB{4};
static constexpr float kTable[] = {1, 2, 3};
const unsigned long kC = TWICE(1), kD[2] = {5, 6};
namespace n { template <class T> inline constexpr T kPair[2] = {7, 8}; }
struct S { static constexpr int kMember[2] = {9, 10}; constexpr bool operator==(S) const { return true; } };)",
                          "static constexpr int kOwn[] = {1, 5}; if constexpr (S{} == S{}) "
                          "*x = kA + kB + kTable[i] + kC + kD[i] + n::kPair<int>[i] + S::kMember[i] + kOwn[i]"));
  for (const char* declaration : {"constexpr int kA = 1; __device__ int v[2] = {kA};", "static __device__ int v[2];",
                                  "__constant__ const int v[2] = {1, 2};", "const int kA = 1, *v = &kA;",
                                  "#define POINTER int*\nconst POINTER v = nullptr;"}) {
    EXPECT_TRUE(is_mutable(declaration, "*x = v[i]")) << declaration;
  }
  EXPECT_TRUE(is_mutable("constexpr int kA = 1;", "static int calls = kA; *x = calls++"));
}

TEST(Nvrtc, ItsCubinIsRead) {
  SKIP_WITHOUT(driver::cuda::compiler())
  const std::string code{text_of(compile_code_object("sm_80", kSource))};
  expect_read(code, {"sm_80"});
  expect_damage_survived(code);
  const auto large =
      compile_code_object("sm_90", R"(struct S { char c[20000]; }; extern "C" __global__ void k(int, S) {})");
  EXPECT_EQ(kernels_of(large).at("k"), (Sizes{4, 20000}));
}

TEST(Metadata, ANoteNestedWithoutEndIsRefused) {
  const std::string note = test::fields(7, 1 << 20, 32) + std::string{"AMDGPU\0\0", 8} + std::string(1 << 20, '\x91');
  const Elf64_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB}, .e_shoff = 64, .e_shnum = 1};
  const Elf64_Shdr section{.sh_type = SHT_NOTE, .sh_offset = 128, .sh_size = note.size()};
  EXPECT_ERROR(invalid_argument, "metadata is damaged", read_all(test::fields(header, section) + note));
}

class Tools : public ::testing::Test {
 protected:
  void SetUp() override { write_file(path("k.cu"), bytes_of(kSource)); }

  std::string path(const char* name) const { return folder_.path() / name; }

  /// Runs a command that writes `output`, and returns that file.
  std::string made(const char* output, const Names& command) const {
    const driver::cpu::Finished finished = driver::cpu::run_process(command);
    EXPECT_TRUE(finished.succeeded) << finished.output;
    return std::string{text_of(map_file(path(output)).bytes)};
  }

  /// What `hipcc --genco` runs, without AMD's headers and libraries.
  std::string genco(Names options) const {
    options.insert(options.begin(), {"clang-19", "-x", "hip", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-O2",
                                     path("k.cu"), "-o", path("out")});
    return made("out", options);
  }

 private:
  const test::TemporaryFolder folder_;
};

TEST_F(Tools, ClangsBundlesAreRead) {
  SKIP_WITHOUT(driver::cpu::run_process({"clang-19", "--version"}))
  const Names targets{"gfx1100", "gfx90a:xnack+", "gfx90a:xnack-"};
  const std::string chips = "--offload-arch=gfx1100,gfx90a:xnack+,gfx90a:xnack-";
  const std::string plain = genco({chips, "-mcode-object-version=4"});
  const std::string packed = genco({chips, "--offload-compress"});
  ASSERT_TRUE(plain.starts_with("__CLANG") && packed.starts_with("CCOB"));
  for (const std::string& file : {plain, packed, test::compressed(plain, 1, 0), test::compressed(plain, 3, 1)}) {
    expect_read(file, targets);
  }
  for (const std::string& file : {packed, test::compressed(plain, 1, 0), genco({"--offload-arch=gfx942"})})
    expect_damage_survived(file);
  EXPECT_ERROR(invalid_argument, "which is gfx942; it holds code for gfx1100, gfx90a:xnack+, gfx90a:xnack-",
               Module::load(Device::open("cpu:gfx942"), bytes_of(packed)));
  expect_read(genco({"--offload-arch=gfx11-generic", "-mcode-object-version=6", "--no-gpu-bundle-output"}),
              {"gfx11-generic"});
  EXPECT_ERROR(invalid_argument, "-fgpu-rdc", read_all(genco({"--offload-arch=gfx942", "-fgpu-rdc", "-c"})));
}

TEST_F(Tools, NvccsFatbinsAndPtxAreRead) {
  const std::string bin = CUDA_PROGRAMS "/";
  SKIP_WITHOUT(driver::cpu::run_process({bin + "nvcc", "--version"}))
  const std::string ptx = made("k.ptx", {bin + "nvcc", "--ptx", "-arch=sm_80", path("k.cu"), "-o", path("k.ptx")});
  expect_read(ptx, {"compute_80"});
  EXPECT_ERROR(invalid_argument, "PTX is truncated", read_all(ptx.substr(0, ptx.rfind('}'))));
  expect_read(made("k.cubin", {bin + "ptxas", "-arch=sm_90a", path("k.ptx"), "-o", path("k.cubin")}), {"sm_90"});
  for (const std::string mode : {"none", "speed", "size"}) {
    SCOPED_TRACE(mode);
    const std::string fatbin = made(
        "out", {bin + "fatbinary", "--create=" + path("out"), "-64", "--compress-all", "--compress-mode=" + mode,
                "--image3=kind=elf,sm=90a,file=" + path("k.cubin"), "--image3=kind=ptx,sm=80,file=" + path("k.ptx")});
    expect_read(fatbin, {"sm_90a", "compute_80"});
    expect_damage_survived(fatbin);
  }
}

TEST(Ptx, OnlyADeclarationIsAVariable) {
  const std::string start = ".version 7.0\n.target sm_75 // .global\n";
  const std::string kernel = ".entry k(.param .u64 .ptr .global .align 8 p) { ld.volatile.global.u32 %r0, [%rd0]; }";
  EXPECT_FALSE(has_mutable_globals(bytes_of(start + kernel)));
  EXPECT_EQ(kernels_of(bytes_of(start + kernel)).at("k"), Sizes{8});
  for (const char* variable : {".global .u32 x;", ".visible.const.u32 x;"}) {
    EXPECT_TRUE(has_mutable_globals(bytes_of((start + kernel).append(variable)))) << variable;
  }
}

}  // namespace
}  // namespace reprise
