#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule.hpp"
#include "compiler/target.hpp"

namespace reprise::compiler {

/// A kernel's integer argument, which follows the pointers.
struct IntegerArgument {
  std::int64_t value = 0;
  std::size_t bytes = 4;  ///< 4 or 8.
};

struct KernelCall {
  std::string function;
  std::vector<IntegerArgument> integers;
};

/// One text for the kernel compiler.
struct Unit {
  std::string source;
  std::vector<std::string> functions;
};

/// Turns kernel templates into functions, and remembers them. A model's first schedule has every integer baked in.
/// Where a later one differs only in some, those become arguments, so a growing length does not compile for ever.
class KernelLibrary {
 public:
  explicit KernelLibrary(Target target) : target_{std::move(target)} {}

  struct Linked {
    std::vector<KernelCall> calls;  ///< One for each launch.
    std::vector<Unit> units;        ///< The functions that no earlier call gave out.
  };
  Linked link(const Schedule& schedule, std::size_t max_units = 1);

 private:
  struct Variant {
    std::string function;
    std::vector<std::optional<std::int64_t>> baked;
  };

  Target target_;
  std::map<Digest, std::vector<Variant>> variants_;
};

}  // namespace reprise::compiler
