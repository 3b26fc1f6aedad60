// Lowering against expected values that others computed: ONNX's own cases, and real models run by ONNX Runtime.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

#include "host.hpp"
#include "onnx/reader.hpp"

namespace reprise::testing {
namespace {

namespace fs = std::filesystem;

double tolerance(const fs::path& folder, const std::string& key, double fallback) {
  std::string json;
  std::getline(std::ifstream{folder / "data.json"}, json, '\0');
  const std::size_t at = json.find(key);
  return at == std::string::npos ? fallback : std::stod(json.substr(json.find(':', at) + 1));
}

/// These expect the numbers of NumPy's generator, which ONNX does not prescribe.
bool is_random(const std::string& name) {
  return name.starts_with("test_bernoulli") ||
         (name.starts_with("test_training_dropout") && name.find("zero_ratio") == std::string::npos);
}

/// Gives the reason if the case is refused as unsupported.
std::optional<std::string> check_case(const fs::path& folder, double atol = 1e-7) {
  SCOPED_TRACE(folder.filename().string());
  try {
    onnx::Model model = onnx::read_model(folder / "model.onnx");
    ops::require_supported(model);
    // The cases for optionals have one input, which may be empty.
    if (const std::vector<onnx::ValueInfo>& optional = model.graph.optional_inputs;
        optional.size() == 1 && optional[0].is_optional &&
        !onnx::holds_empty_optional(folder / "test_data_set_0/input_0.pb")) {
      model = onnx::with_inputs(model, {&optional[0].name, 1});
    }
    for (int set = 0; set == 0 || fs::exists(folder / ("test_data_set_" + std::to_string(set))); ++set) {
      const auto tensor = [&](const std::string& kind, std::size_t i) {
        return onnx::read_tensor(folder / ("test_data_set_" + std::to_string(set)) /
                                 (kind + std::to_string(i) + ".pb"));
      };
      std::vector<Tensor> inputs;
      for (std::size_t i = 0; i < model.graph.inputs.size(); ++i) inputs.push_back(tensor("input_", i));
      const std::vector<Tensor> outputs = run_on_host(model, inputs);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        const Tensor expected = tensor("output_", i);
        if (is_random(folder.filename().string())) {
          EXPECT_EQ(outputs[i].type(), expected.type());
          EXPECT_EQ(outputs[i].shape(), expected.shape());
        } else {
          EXPECT_TRUE(matches(outputs[i], expected, tolerance(folder, "rtol", 1e-3), tolerance(folder, "atol", atol)));
        }
      }
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::unsupported) return error.what();
    ADD_FAILURE() << error.what();
  }
  return std::nullopt;
}

/// Whether a refusal names only what docs/operators.md lists as not supported.
bool is_documented(const std::string& reason) {
  const auto mentions = [&](const char* words) { return reason.find(words) != std::string::npos; };
  return std::ranges::any_of(
      std::initializer_list<const char*>{"element type", "a sequence as the model's", "operator ai.onnx.",
                                         "operator String", "operator TfIdf", "operator Regex", "operator ImageDecoder",
                                         "operator BitCast"},
      mentions);
}

TEST(Cases, OnnxsOwnPassOrAreRefusedAsDocumented) {
  const char* node_cases = std::getenv("REPRISE_TEST_NODE_CASES");
  if (node_cases == nullptr) GTEST_SKIP() << "REPRISE_TEST_NODE_CASES is not set";
  int passed = 0;
  // The two beside the node cases are the only ones in operator set 6.
  for (const char* suite : {".", "../pytorch-converted", "../pytorch-operator"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator{fs::path{node_cases} / suite}) {
      // Where the exact result is zero, these expect the rounding noise of one float32 FFT.
      const bool is_noisy = entry.path().filename().string().starts_with("test_dft_inverse");
      const std::optional<std::string> refusal = check_case(entry.path(), is_noisy ? 1e-3 : 1e-7);
      EXPECT_TRUE(!refusal || is_documented(*refusal)) << entry.path() << ": " << refusal.value_or("");
      passed += refusal ? 0 : 1;
    }
  }
  EXPECT_GE(passed, 1674) << "ONNX 1.22's cases are expected";
}

TEST(Cases, RealModelsAndReportsPass) {
  const char* data = std::getenv("REPRISE_TEST_DATA");
  if (data == nullptr) GTEST_SKIP() << "REPRISE_TEST_DATA is not set";
  std::set<std::string> seen;
  for (const char* suite : {"models", "reports"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator{fs::path{data} / suite}) {
      if (!entry.is_directory()) continue;
      seen.insert(entry.path().filename().string());
      EXPECT_EQ(check_case(entry.path()), std::nullopt);
    }
  }
  EXPECT_TRUE(seen.contains("bert_toy"));
}

}  // namespace
}  // namespace reprise::testing
