// MatMul, Gemm and the determinant.
#include "ops/common/matmul.hpp"
#include "ops/common/indexing.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// Gaussian elimination with partial pivoting, a column at a time.
Expr determinant(const Call& call) {
  Expr x = call[0].wide();
  if (x.extent(-1) != x.extent(-2)) invalid("the matrices of shape {} are not square", to_string(x.shape()));
  require_within(x.extent(-1), kMaxSteps, "rows");
  Expr result = x.scalar(1).broadcast(join(x.extents(0, x.rank() - 2), {1, 1}));
  for (std::int64_t size = x.extent(-1).pin(); size > 0; --size) {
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

}  // namespace

Family matmul_operators() {
  static constexpr Operator kOperators[] = {
      {"Det", 11, kFloats, 1, determinant},
      {"Gemm", 7, kWideNumbers, 3, gemm},
      {"MatMul", 1, kWideNumbers, 2, [](const Call& call) { return matmul(call[0], call[1]); }},
  };
  return kOperators;
}

}  // namespace reprise::ops
