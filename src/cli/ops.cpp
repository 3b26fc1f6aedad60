#include <fmt/core.h>

#include "cli/commands.hpp"
#include "ops/catalogue.hpp"

namespace reprise::cli {

void list_operators() {
  for (const ops::Support& each : ops::catalogue()) {
    const std::string last = each.last_opset > each.first_opset ? fmt::format("-{}", each.last_opset) : "";
    fmt::print("{:<13}  {:<32}  {:<5}  {}\n", each.domain, each.name, fmt::format("{}{}", each.first_opset, last),
               each.types);
  }
}

}  // namespace reprise::cli
