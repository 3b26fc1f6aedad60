#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "graph/kernel_node.hpp"
#include "reprise/executable.hpp"

namespace reprise::detail {

/// A graph as the user gave it.
struct Recording {
  /// An argument that points at a Param, whose address is known only to an executable.
  struct ParamUse {
    std::size_t node;
    std::size_t argument;
    std::size_t param;
  };

  Device device;
  bool chain = false;
  std::vector<KernelNode> nodes;
  std::vector<Memory> memory;
  std::vector<AnyParam> params;
  std::vector<ParamUse> param_uses;
};

Executable instantiate(const Recording& recording);

}  // namespace reprise::detail
