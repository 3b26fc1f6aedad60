#pragma once

#include <vector>

#include "ir/program.hpp"

/// The primitives that only move elements, on the host. They must be fast, because they repack the weights.
namespace reprise::ir::host {

/// The result shares memory with `source` if its elements are contiguous there.
Tensor view(const Node& node, const Tensor& source);
Tensor pad(const Node& node, const Tensor& source, const Tensor& fill);
Tensor concat(const Node& node, const std::vector<Tensor>& parts);
/// The same three operations, writing to memory that the caller has allocated.
void write_view(const Node& node, const Tensor& source, std::byte* to);
void write_pad(const Node& node, const Tensor& source, const Tensor& fill, std::byte* to);
void write_concat(const Node& node, const std::vector<Tensor>& parts, std::byte* to);
/// Throws ErrorCode::invalid_argument for an index out of range.
Tensor gather(const Node& node, const Tensor& data, const Tensor& indices);
Tensor update(const Node& node, const std::vector<Tensor>& operands);
Tensor select(const Tensor& condition, const Tensor& when_true, const Tensor& when_false);

}  // namespace reprise::ir::host
