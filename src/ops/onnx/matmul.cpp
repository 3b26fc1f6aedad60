#include <algorithm>

#include "ops/common/formulas.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr scaled(Expr x, double factor) { return factor == 1 ? x : (x.real() * factor).cast(x.type()); }

Expr gemm(const Call& call) {
  const auto transposed = [&](Expr x, std::string_view flag) {
    return call.flag(flag) && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  const Expr a = transposed(call.opset() < 29 ? call.ranked(0, 2) : call[0], "transA");
  const Expr product = scaled(matmul(a, transposed(call.ranked(1, 2), "transB")), call.number("alpha", 1));
  const double beta = call.number("beta", 1);
  return call.has(2) && beta != 0 ? product + scaled(call[2], beta).broadcast(product.shape()) : product;
}

Expr fused_gemm(const Call& call) {
  const auto given = [&](std::string_view key) {
    return call.has(key) ? std::optional{call.number(key)} : std::nullopt;
  };
  const Expr product = gemm(call);
  if (!call.has("activation")) return product;
  const std::string name = call.text("activation");
  const Expr x = product.wide();
  if (name == "Selu") {
    const Expr y = activate("Elu", x, call.number("activation_alpha", 1.67326319217681884765625));
    return (y * call.number("activation_gamma", 1.05070102214813232421875)).cast(product.type());
  }
  if (name == "ParametricSoftplus") {
    const Expr y = activate("Softplus", x * call.number("activation_beta"));
    return (y * call.number("activation_alpha")).cast(product.type());
  }
  return activate(name, x, given("activation_alpha"), given("activation_beta")).cast(product.type());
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

/// Gaussian elimination with partial pivoting, a column at a time.
Expr determinant(const Call& call) {
  Expr x = call[0].wide();
  if (x.extent(-1) != x.extent(-2)) invalid("the matrices of shape {} are not square", to_string(x.shape()));
  require_within(x.extent(-1), kMaxSteps, "rows");
  Expr result = x.scalar(1).broadcast(join(x.extents(0, x.rank() - 2), {1, 1}));
  for (std::int64_t size = x.extent(-1); size > 0; --size) {
    const Expr chosen = position_of(Function::max, abs(x.slice(-1, 0, 1)), -2);
    const Expr top = x.slice(-2, 0, 1);
    const Expr pivot_row = gather_elements(x, chosen.broadcast(top.shape()), -2);
    const Expr pivot = pivot_row.slice(-1, 0, 1);
    const Expr rest = select(equal(x.positions(-2), chosen), top, x).slice(-2, 1, size - 1);
    result = result * select(equal(chosen, 0), pivot, -pivot);
    x = (rest - select(equal(pivot, 0), 0, rest.slice(-1, 0, 1) / pivot) * pivot_row).slice(-1, 1, size - 1);
  }
  return result.reshape(result.extents(0, result.rank() - 2)).cast(call[0].type());
}

void check_fused_gemm(const Call& call) {
  const std::string name = call.has("activation") ? call.text("activation") : "Relu";
  if (name != "Selu" && name != "ParametricSoftplus") check_activation(name);
}

constexpr Operator kOperators[] = {
    {"Det", 11, kFloats, 1, determinant},
    {"Einsum", 12, kNumbers, kVariadic, [](const Call& call) { return einsum(call.text("equation"), call.inputs()); }},
    {"Gemm", 7, kWideNumbers, 3, gemm},
    {"MatMul", 1, kWideNumbers, 2, [](const Call& call) { return matmul(call[0], call[1]); }},
    {"com.microsoft.FusedGemm", 1, kFloats, 3, fused_gemm, check_fused_gemm},
    {"com.microsoft.FusedMatMul", 1, kFloats, 2, fused_matmul},
};

}  // namespace

Expr matmul(Expr a, Expr b) {
  if (a.rank() == 0 || b.rank() == 0 || a.extent(-1) != b.extent(b.rank() == 1 ? -1 : -2)) {
    invalid("cannot multiply matrices of shapes {} and {}", to_string(a.shape()), to_string(b.shape()));
  }
  if (b.rank() == 1) return matmul(a, b.unsqueeze(1)).split(-1, {});
  if (a.rank() == 1) return matmul(a.unsqueeze(0), b).split(-2, {});
  // The common case, in few steps: a model is lowered again for each new length.
  if (b.rank() == 2) {
    const std::int64_t k = b.extent(0);
    const std::int64_t n = b.extent(1);
    Shape result = a.shape();
    result.back() = 1;
    const Expr rows = a.reshape({1, element_count(result), k});
    result.back() = n;
    return contract(rows, b.view({1, n, k}, {0, 1, n})).reshape(std::move(result));
  }
  a = a.unsqueeze(0, b.rank() - a.rank());
  b = b.unsqueeze(0, a.rank() - b.rank()).move_axis(-1, -2);
  const std::int64_t rank = a.rank();
  const Shape batch = ir::broadcast_shapes(a.extents(0, rank - 2), b.extents(0, rank - 2));
  // One matrix times a batch: the batch becomes more rows of the other operand, and nothing is repeated.
  if (element_count(a.extents(0, rank - 2)) == 1 && element_count(batch) > 1) {
    return matmul(b, a.move_axis(-1, -2)).move_axis(-1, -2);
  }
  std::int64_t shared = rank - 2;
  while (shared > 0 && b.extent(shared - 1) == 1) --shared;
  const Expr left = a.broadcast(join(batch, a.extents(rank - 2)));
  const Expr right = b.broadcast(join(left.extents(0, shared), b.extents(shared)));
  const auto as_rows = [&](Expr x) { return x.merge(shared, rank - 1).merge(0, shared); };
  return contract(as_rows(left), as_rows(right)).reshape(join(batch, {a.extent(-2), b.extent(-2)}));
}

Family matmul_operators() { return kOperators; }

}  // namespace reprise::ops
