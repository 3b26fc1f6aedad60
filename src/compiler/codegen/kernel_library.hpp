#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule/schedule.hpp"
#include "compiler/target/target.hpp"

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

/// Turns kernel templates into functions, and remembers them. Integers that a template does not leave open are baked
/// in. Library ops have no general templates, so where one comes again with other integers, those become arguments
/// here. So do the integers in which many launches of one size differ, as the parts of a wide Concat do in their
/// offsets.
class KernelLibrary {
 public:
  explicit KernelLibrary(Target target) : target_{std::move(target)} {}

  struct Linked {
    std::vector<KernelCall> calls;  ///< One for each launch.
    std::vector<Unit> units;        ///< The functions that no earlier call gave out.
  };
  /// Deals the functions out to a unit for each of `compilers`, and to more where those would be large.
  Linked link(const Schedule& schedule, std::size_t compilers = 1);
  /// For units that failed to compile.
  void forget(const std::vector<Unit>& units);

 private:
  struct Variant {
    std::string function;
    std::vector<std::optional<std::int64_t>> baked;
    std::vector<int> origins;  ///< Of the launch that it was made for.
    std::int64_t blocks;       ///< Of that launch.
    std::size_t link;          ///< Counts the calls of link().
  };

  Variant variant_for(const Launch& launch, const std::vector<Variant>& known, bool is_in_loop) const;

  Target target_;
  std::map<Digest, std::vector<Variant>> variants_;
  std::size_t links_ = 0;
};

}  // namespace reprise::compiler
