#pragma once

#include <string_view>

#include "onnx/model.hpp"

namespace reprise::onnx {

/// Its inputs, and what its subgraphs capture.
std::vector<std::string_view> names_read_by(const Node& node);

/// Puts producers before their users, otherwise keeping the order, and fills in `captures`. Subgraphs must be done
/// already. Throws for a cycle, a name defined twice and, unless `is_nested`, a name that nothing defines.
void order_nodes(Graph& graph, bool is_nested);

}  // namespace reprise::onnx
