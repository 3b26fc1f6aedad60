#pragma once

#include "lowering/operator_table.hpp"

namespace reprise::ops {

/// Every operator that Reprise can lower.
const lowering::OperatorTable& operator_table();

}  // namespace reprise::ops
