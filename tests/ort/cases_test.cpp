// The third-party cases, through the oldest ONNX Runtime that the plugin supports.
#include <fmt/core.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/element_type.hpp"
#include "onnx/element_type.hpp"
#include "onnx/reader.hpp"
#include "ort/plugin.hpp"

namespace reprise::testing {
namespace {

namespace fs = std::filesystem;

ONNXTensorElementDataType number_of(ElementType type) {
  int number = 1;
  while (onnx::lacking_type(number) || onnx::element_type_from(number, "") != type) ++number;
  return static_cast<ONNXTensorElementDataType>(number);
}

void expect_close(const Ort::Value& actual, const Tensor& expected, double rtol, double atol) {
  ASSERT_EQ(actual.GetTensorTypeAndShapeInfo().GetShape(), expected.shape());
  ASSERT_EQ(actual.GetTensorTypeAndShapeInfo().GetElementType(), number_of(expected.type()));
  visit_type(expected.type(), [&]<class T>(std::type_identity<T>) {
    using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const auto ours = static_cast<double>(static_cast<Wide>(actual.GetTensorData<T>()[i]));
      const auto right = static_cast<double>(static_cast<Wide>(expected.values<T>()[i]));
      if (ours == right || (std::isnan(ours) && std::isnan(right))) continue;
      ASSERT_NEAR(ours, right, std::is_integral_v<T> ? 0 : atol + rtol * std::abs(right)) << "at " << i;
    }
  });
}

class Cases : public Plugin, public ::testing::WithParamInterface<const char*> {
 protected:
  void check_data_set(Ort::Session& session, const fs::path& folder, const nlohmann::json& tolerance) {
    std::vector<Tensor> tensors;
    Ort::IoBinding binding{session};
    for (const std::string& name : session.GetInputNames()) {
      const Tensor& input =
          tensors.emplace_back(onnx::read_tensor(folder / fmt::format("input_{}.pb", tensors.size())));
      binding.BindInput(name.c_str(), Ort::Value::CreateTensor(host_, const_cast<std::byte*>(input.bytes().data()),
                                                               input.bytes().size(), input.shape().data(),
                                                               input.shape().size(), number_of(input.type())));
    }
    for (const std::string& name : session.GetOutputNames()) binding.BindOutput(name.c_str(), host_);
    session.Run({}, binding);
    const std::vector<Ort::Value> results = binding.GetOutputValues();
    for (std::size_t i = 0; i < results.size(); ++i) {
      expect_close(results[i], onnx::read_tensor(folder / fmt::format("output_{}.pb", i)), tolerance.at("rtol"),
                   tolerance.at("atol"));
    }
  }

  void check_case(const fs::path& folder) {
    // Its If reads an input that no other node names. Before 1.27 a fused node is not given that, so the CPU runs it.
    const bool needs_fallback = folder.filename() == "silero_vad" && ORT_API_VERSION < 27;
    if (needs_fallback) {
      EXPECT_THROW(open(folder / "model.onnx", GetParam()), Ort::Exception);
    }
    Ort::Session session = open(folder / "model.onnx", GetParam(), {}, needs_fallback);
    const auto tolerance = nlohmann::json::parse(std::ifstream{folder / "data.json"});
    ASSERT_TRUE(fs::exists(folder / "test_data_set_0"));
    for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
      if (entry.is_directory()) check_data_set(session, entry.path(), tolerance);
    }
  }
};

TEST_P(Cases, PassOnOurKernelsAlone) {
  const char* data = std::getenv("REPRISE_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "REPRISE_TEST_DATA is not set";
  int count = 0;
  for (const char* group : {"models", "reports"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator{fs::path{data} / group}) {
      if (!entry.is_directory()) continue;
      SCOPED_TRACE(entry.path().string());
      EXPECT_NO_THROW(check_case(entry.path()));
      ++count;
    }
  }
  EXPECT_GE(count, 24);
}

INSTANTIATE_TEST_SUITE_P(Providers, Cases, ::testing::Values(kHostProvider, kDeviceProvider));

}  // namespace
}  // namespace reprise::testing
