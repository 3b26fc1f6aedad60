#include <algorithm>

#include "ops/formulas.hpp"
#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

Expr scaled(Expr x, double factor) { return factor == 1 ? x : (x.real() * factor).cast(x.type()); }

Expr gemm(const Call& call) {
  const auto operand = [&](std::size_t input, std::string_view transposed) {
    return call.flag(transposed) ? call.ranked(input, 2).transpose({1, 0}) : call.ranked(input, 2);
  };
  const Expr product = scaled(matmul(operand(0, "transA"), operand(1, "transB")), call.number("alpha", 1));
  const double beta = call.number("beta", 1);
  return call.has(2) && beta != 0 ? product + scaled(call[2], beta).broadcast(product.shape()) : product;
}

Expr fused_gemm(const Call& call) {
  const auto given = [&](std::string_view key) {
    return call.has(key) ? std::optional{call.number(key)} : std::nullopt;
  };
  const Expr product = gemm(call);
  if (!call.has("activation")) return product;
  return activate(call.text("activation"), product.wide(), given("activation_alpha"), given("activation_beta"))
      .cast(product.type());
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

constexpr Operator kOperators[] = {
    {"Einsum", kVariadic, [](const Call& call) { return einsum(call.text("equation"), call.inputs()); }},
    {"Gemm", 3, gemm},
    {"MatMul", 2, [](const Call& call) { return matmul(call[0], call[1]); }},
    {"com.microsoft.FusedGemm", 3, fused_gemm},
    {"com.microsoft.FusedMatMul", 2, fused_matmul},
};

}  // namespace

Expr matmul(Expr a, Expr b) {
  if (a.rank() == 0 || b.rank() == 0 || a.extent(-1) != b.extent(b.rank() == 1 ? -1 : -2)) {
    invalid("cannot multiply matrices of shapes {} and {}", to_string(a.shape()), to_string(b.shape()));
  }
  if (b.rank() == 1) return matmul(a, b.unsqueeze(1)).split(-1, {});
  if (a.rank() == 1) return matmul(a.unsqueeze(0), b).split(-2, {});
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
