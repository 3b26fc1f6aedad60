// com.microsoft's convolution and matmuls with a fused activation, scale or transpose. ONNX Runtime's optimiser makes
// them.
#include "ops/common/activations.hpp"
#include "ops/common/convolution.hpp"
#include "ops/common/matmul.hpp"
#include "ops/families.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

Expr fused_conv(const Call& call) {
  Expr y = convolve(call, call[0], call[1], call.given(2));
  if (call.has(3)) y = y + call[3];
  if (!call.has("activation")) return y;
  const std::vector<float> parameters = call.numbers("activation_params");
  const auto given = [&](std::size_t i) {
    return i < parameters.size() ? std::optional<double>{parameters[i]} : std::nullopt;
  };
  if (call.text("activation") == "Clip") return clamp(y, given(0).value_or(-kInfinity), given(1).value_or(kInfinity));
  return activate(call.text("activation"), y.wide(), given(0), given(1)).cast(y.type());
}

void check_fused_conv(const Call& call) {
  if (call.has("activation") && call.text("activation") != "Clip") check_activation(call.text("activation"));
}

Expr fused_gemm(const Call& call) {
  const auto given = [&](std::string_view key) {
    return call.has(key) ? std::optional{call.number(key)} : std::nullopt;
  };
  const Expr y = gemm(call);
  if (!call.has("activation")) return y;
  const std::string name = call.text("activation");
  const Expr x = y.wide();
  if (name == "Selu") {
    const Expr elu = activate("Elu", x, call.number("activation_alpha", 1.67326319217681884765625));
    return (elu * call.number("activation_gamma", 1.05070102214813232421875)).cast(y.type());
  }
  return activate(name, x, given("activation_alpha"), given("activation_beta")).cast(y.type());
}

void check_fused_gemm(const Call& call) {
  const std::string name = call.has("activation") ? call.text("activation") : "Relu";
  if (name != "Selu") check_activation(name);
}

Expr fused_matmul(const Call& call) {
  const auto operand = [&](std::size_t input, std::string_view batch_transposed, std::string_view transposed) {
    Expr x = call[input];
    if (call.flag(batch_transposed)) x = x.move_axis(0, -2);
    return call.flag(transposed) && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  return scaled(matmul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB")),
                call.number("alpha", 1));
}

Expr gemm_fast_gelu(const Call& call) {
  return lower_as("com.microsoft.FastGelu", call, {matmul(call[0], call[1]), call.given(2)})[0];
}

}  // namespace

Family fused_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.FusedConv", 1, kFloats, 4, fused_conv, check_fused_conv},
      {"com.microsoft.FusedGemm", 1, kFloats, 3, fused_gemm, check_fused_gemm},
      {"com.microsoft.FusedMatMul", 1, kFloats, 2, fused_matmul},
      {"com.microsoft.GemmFastGelu", 1, kNarrowFloats, 3, gemm_fast_gelu},
      {"com.microsoft.TransposeMatMul", 1, kFloats, 2, fused_matmul},
  };
  return kOperators;
}

}  // namespace reprise::ops
