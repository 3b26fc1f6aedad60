#pragma once

#include <string_view>

#include "ops/common/operator.hpp"

/// What one family of operators lends to the others.
namespace reprise::ops {

/// NumPy's matmul.
Expr matmul(Expr a, Expr b);
Expr einsum(std::string_view equation, const Results& operands);
/// Conv, with the call's attributes.
Expr convolve(const Call& call, Expr x, Expr weights, std::optional<Expr> bias);

/// Exactly max, subtract, exp, sum and divide, which the compiler recognises inside attention.
Expr softmax(Expr x, std::int64_t axis);
Expr log_softmax(Expr x, std::int64_t axis);

/// atan2(y, x), if `chosen` is the last Where of the exporters' spelling of it, which makes NaN of 0 / 0.
std::optional<Expr> as_atan2(const Call& call, Expr chosen);

Expr gelu(Expr x, bool by_tanh);
/// The activation that recurrent and fused operators call `name`, in any case. Absent parameters take their defaults.
Expr activate(const std::string& name, Expr x, std::optional<double> alpha = {}, std::optional<double> beta = {});
/// Refuses a name that activate() does not know.
void check_activation(const std::string& name);

/// The first or last position of the largest (Function::max) or smallest element. The axis stays.
Expr position_of(Function extreme, Expr x, std::int64_t axis, bool last = false);

/// Indices as int64 from 0 to below `extent`. Negative ones wrap, and one out of range is the run's error.
Expr checked_indices(Expr indices, std::int64_t extent);
/// For each of `indices`, the row-major position in `data` that GatherElements would read.
Expr element_positions(Expr data, Expr indices, std::int64_t axis);
/// For each tuple along the last axis of `indices`, its row-major position in `extents`.
Expr tuple_positions(Expr indices, const Shape& extents);
Expr gather_elements(Expr data, Expr indices, std::int64_t axis);
/// Gathers at positions that the host knows: by a view, if they are evenly spaced.
Expr pick(const Call& call, Expr x, std::int64_t axis, const Ints& positions);

}  // namespace reprise::ops
