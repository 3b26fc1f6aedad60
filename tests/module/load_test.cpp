// Containers on the test device. toolchain_test.cpp reads those that the vendors' tools write.

#include "module/bytes.hpp"
#include "module/compile.hpp"
#include "module/containers.hpp"
#include "reprise/graph.hpp"
#include "tests/driver/faults.hpp"
#include "tests/driver/harness.hpp"
#include "tests/module/packing.hpp"

namespace reprise {
namespace {

using Names = std::vector<std::string>;

constexpr const char* kPtx = R"(// .entry in_a_comment
.version 7.0
.target sm_75
.address_size 64
.visible .global .align 4 .u32 number = 9;
.visible .entry put(.param .u64 out)
{
  .reg .b64 %rd<2>;
  .reg .b32 %r<1>;
  ld.param.u64 %rd0, [out];
  cvta.to.global.u64 %rd1, %rd0;
  ld.global.u32 %r0, [number];
  st.global.u32 [%rd1], %r0;
  ret;
})";

bool is_nvidia() { return test::device().info().architecture.starts_with("sm_"); }

/// Plain `cpu` is no target that a container can name.
const Device& chip() {
  static const Device device = test::target() == "cpu" ? Device::open("cpu:gfx942") : test::device();
  return device;
}

std::string code_putting(int value) {
  const DeviceInfo& info = chip().info();
  return std::string{text_of(compile_code_object(info.provider == Provider::cpu ? info.spec : info.architecture,
                                                 R"(extern "C" __global__ void put(int* out) { *out = VALUE; })",
                                                 {.defines = {"VALUE=" + std::to_string(value)}}))};
}

Module load(const std::string& image) { return Module::load(chip(), std::as_bytes(std::span{image})); }

int value_of(const std::string& image) {
  const Pinned<int> out{chip(), 1};
  Graph graph{chip()};
  graph.launch(load(image).kernel<int*>("put"), {}, out);
  graph.instantiate().replay(Stream{chip()}).wait();
  return out[0];
}

std::string container_of(const test::Parts& parts) {
  return is_nvidia() ? test::fatbin_of(parts) : test::bundle_of(parts);
}

Names order_for(const char* architecture, const Names& targets) {
  std::vector<Variant> variants;
  for (const std::string& target : targets) variants.push_back({target});
  Names order;
  for (const Variant& variant : variants_for(architecture, variants)) order.push_back(variant.target);
  return order;
}

TEST(Load, TakesTheDevicesCodeFromEachKindOfContainer) {
  const std::string container = container_of(
      {{is_nvidia() ? "sm_30" : "gfx803", code_putting(1)}, {chip().info().architecture, code_putting(2)}});
  EXPECT_EQ(value_of(container), 2);
  EXPECT_ERROR(invalid_argument, "takes 1 arguments, not 0", load(container).kernel<>("put"));
  if (is_nvidia()) return;
  for (const int version : {1, 2, 3}) {
    for (const int method : {0, 1}) EXPECT_EQ(value_of(test::compressed(container, version, method)), 2) << version;
  }
  EXPECT_ERROR(unsupported, "--no-offload-compress", load(test::compressed(container, 4, 1)));
}

TEST(Load, AContainerForOtherChipsNamesThem) {
  const std::string code = code_putting(1);
  EXPECT_ERROR(invalid_argument, "it holds code for gfx803, gfx900:xnack+",
               load(test::compressed(test::bundle_of({{"gfx803", code}, {"gfx900:xnack+", code}}), 3, 1)));
  EXPECT_ERROR(invalid_argument, "it holds code for sm_30, compute_990",
               load(test::fatbin_of({{"sm_30", code}, {"compute_990", kPtx}})));
  EXPECT_ERROR(invalid_argument, "it holds no device code", load(test::bundle_of({})));
}

TEST(Load, WhatAContainerHoldsIsCheckedBeforeTheDriverSeesIt) {
  const std::string& architecture = chip().info().architecture;
  EXPECT_ERROR(invalid_argument, "truncated", load(container_of({{architecture, code_putting(1).substr(0, 500)}})));
  EXPECT_ERROR(invalid_argument, "-fgpu-rdc", load(container_of({{architecture, "BC\xc0\xde"}})));
  const std::string huge = "CCOB" + test::fields(std::uint16_t{3}, std::uint16_t{1}, 32UL, 1UL << 40, 0UL);
  EXPECT_ERROR(invalid_argument, "2 GiB", load(huge));
}

TEST(Load, TheNextBestCodeIsTriedWhenTheDriverRefusesOne) {
  static auto* const real_load = detail::state_of(chip()).hip.hipModuleLoadData;
  static int calls = 0;
  auto state = std::make_shared<detail::DeviceState>(detail::state_of(chip()));
  state->hip.hipModuleLoadData = [](driver::hipModule_t* module, const void* image) {
    return ++calls % 2 == 1 ? driver::hipErrorNoBinaryForGpu : real_load(module, image);
  };
  const std::string& architecture = chip().info().architecture;
  const std::string container =
      container_of({{architecture + ":xnack+", code_putting(1)}, {architecture + ":xnack-", code_putting(2)}});
  const Module module =
      Module::load(detail::Internal::make<Device>(std::move(state)), std::as_bytes(std::span{container}));
  EXPECT_EQ(text_of(detail::Internal::state(module)->image), code_putting(2) + '\0');
}

TEST(Load, KeepsClearOfB21sLeakedDescriptors) {
  const test::TemporaryFolder folder;
  const std::string code = code_putting(1);
  write_file(folder.path() / "put.co", std::as_bytes(std::span{code}));
  const Device faulty = test::with_fault(chip(), "B21");
  const auto descriptors = [] { return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {}); };
  Module::load(faulty, folder.path() / "put.co");
  const auto before = descriptors();
  for (int round = 0; round < 20; ++round) Module::load(faulty, folder.path() / "put.co");
  EXPECT_EQ(descriptors(), before);
}

TEST(Load, KeepsClearOfB22sCrashOnAVersion1Header) {
  const std::string bundle = test::compressed(test::bundle_of({{chip().info().architecture, code_putting(1)}}), 1, 1);
  EXPECT_EQ(Module::load(test::with_fault(chip(), "B22"), std::as_bytes(std::span{bundle})).function("put").name(),
            "put");
}

TEST(Load, PtxRunsOnNvidiaAndIsNamedElsewhere) {
  if (chip().info().provider != Provider::cuda) {
    EXPECT_ERROR(invalid_argument, "it holds code for compute_75", load(kPtx));
    return;
  }
  EXPECT_EQ(value_of(std::string{kByteOrderMark} + kPtx), 9);
  EXPECT_EQ(value_of(test::fatbin_of({{"sm_30", code_putting(1)}, {"compute_75", kPtx}})), 9);
  EXPECT_EQ(load(kPtx).functions().size(), 1);
  EXPECT_EQ(load(kPtx).global("number").size_bytes(), 4);
}

TEST(Load, TheBestTargetComesFirst) {
  const Names amd{"gfx11-generic", "gfx9-generic",          "gfx1100", "gfx1151",
                  "gfx90a:xnack+", "gfx9-4-generic:xnack-", "sm_90"};
  EXPECT_EQ(order_for("gfx1151", amd), (Names{"gfx1151", "gfx11-generic"}));
  EXPECT_EQ(order_for("gfx90a", amd), Names{"gfx90a:xnack+"});
  EXPECT_EQ(order_for("gfx942", amd), Names{"gfx9-4-generic:xnack-"});
  const Names recent{"gfx11-generic", "gfx11-7-generic", "gfx12-generic", "gfx12-5-generic",
                     "gfx13-generic", "gfx1250",         "gfx1250-strict"};
  EXPECT_EQ(order_for("gfx1170", recent), Names{"gfx11-7-generic"});
  EXPECT_EQ(order_for("gfx1250", recent), (Names{"gfx1250", "gfx12-5-generic"}));
  EXPECT_EQ(order_for("gfx1250-strict", recent), (Names{"gfx1250-strict", "gfx12-5-generic"}));
  EXPECT_EQ(order_for("gfx1310", recent), Names{"gfx13-generic"});
  const Names nvidia{"compute_75", "compute_90a", "compute_80", "sm_80", "sm_86",
                     "sm_90",      "sm_90a",      "sm_100f",    "gfx942"};
  EXPECT_EQ(order_for("sm_89", nvidia), (Names{"sm_86", "sm_80", "compute_80", "compute_75"}));
  EXPECT_EQ(order_for("sm_90", nvidia), (Names{"sm_90a", "sm_90", "compute_90a", "compute_80", "compute_75"}));
  EXPECT_EQ(order_for("sm_103", nvidia), (Names{"sm_100f", "compute_80", "compute_75"}));
}

}  // namespace
}  // namespace reprise
