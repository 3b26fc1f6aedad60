#pragma once

#include "onnx/model.hpp"

namespace reprise::onnx {

/// Puts producers before their users, otherwise keeping the order, and fills in `captures`. Subgraphs must be done
/// already. Throws for a cycle, a name defined twice and, unless `is_nested`, a name that nothing defines.
void order_nodes(Graph& graph, bool is_nested);

}  // namespace reprise::onnx
