#include "ops/common/matmul.hpp"

#include <utility>

namespace reprise::ops {

Expr matmul(Expr a, Expr b) {
  if (a.rank() == 0 || b.rank() == 0 || a.extent(-1) != b.extent(b.rank() == 1 ? -1 : -2)) {
    invalid("cannot multiply matrices of shapes {} and {}", to_string(a.shape()), to_string(b.shape()));
  }
  if (b.rank() == 1) return matmul(a, b.unsqueeze(1)).split(-1, {});
  if (a.rank() == 1) return matmul(a.unsqueeze(0), b).split(-2, {});
  // A shortcut for the common case. It makes fewer views, and so lowers faster.
  if (b.rank() == 2) {
    const Dim k = b.extent(0);
    const Dim n = b.extent(1);
    Dims result = a.shape();
    result.back() = 1;
    const Expr rows = a.reshape({1, element_count(result), k});
    result.back() = n;
    return contract(rows, b.view({1, n, k}, {0, 1, n})).reshape(result);
  }
  a = a.unsqueeze(0, b.rank() - a.rank());
  b = b.unsqueeze(0, a.rank() - b.rank()).move_axis(-1, -2);
  const std::int64_t rank = a.rank();
  const Dims batch = ir::broadcast_shapes(a.extents(0, rank - 2), b.extents(0, rank - 2));
  // One matrix times a batch of matrices: transpose the problem, so that the batch folds into the rows and nothing is
  // broadcast.
  if (is_same(element_count(a.extents(0, rank - 2)), 1) && !is_same(element_count(batch), 1)) {
    return matmul(b, a.move_axis(-1, -2)).move_axis(-1, -2);
  }
  std::int64_t shared = rank - 2;
  while (shared > 0 && is_same(b.extent(shared - 1), 1)) --shared;
  const Expr left = a.broadcast(join(batch, a.extents(rank - 2)));
  const Expr right = b.broadcast(join(left.extents(0, shared), b.extents(shared)));
  const auto as_rows = [&](Expr x) { return x.merge(shared, rank - 1).merge(0, shared); };
  return contract(as_rows(left), as_rows(right)).reshape(join(batch, {a.extent(-2), b.extent(-2)}));
}

Expr gemm(const Call& call) {
  const auto transposed = [&](Expr x, std::string_view flag) {
    return call.flag(flag) && x.rank() > 1 ? x.move_axis(-1, -2) : x;
  };
  const Expr a = transposed(call.opset() < 29 ? call.ranked(0, 2) : call[0], "transA");
  const Expr y = scaled(matmul(a, transposed(call.ranked(1, 2), "transB")), call.number("alpha", 1));
  const double beta = call.number("beta", 1);
  return call.has(2) && beta != 0 ? y + scaled(call[2], beta).broadcast(y.shape()) : y;
}

Expr scaled(Expr x, double factor) { return factor == 1 ? x : (x.real() * factor).cast(x.type()); }

}  // namespace reprise::ops
