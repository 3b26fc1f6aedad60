#pragma once

#include <string>
#include <vector>

#include "lowering/assumptions.hpp"

namespace reprise::plan {

/// A segment's guards as a person wants to read them. Equal extents of one name, which each input has a symbol for,
/// appear once.
struct GuardSummary {
  struct Symbol {
    std::string name;
    ir::Range bucket;
  };

  explicit GuardSummary(const lowering::Assumptions& assumed);

  std::vector<Symbol> symbols;
  std::vector<std::string> conditions;
};

/// "batch = 1, length in 65..128", and then the conditions; or "fixed shapes".
std::string to_string(const GuardSummary& summary);

}  // namespace reprise::plan
