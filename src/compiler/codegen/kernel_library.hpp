#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/codegen/printer.hpp"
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

/// The device headers and some kernels, as one source for the kernel compiler.
struct TranslationUnit {
  std::string source;
  std::vector<std::string> functions;
};

/// Prints kernel templates as functions, and remembers which functions exist. An integer is a literal unless the
/// template leaves it open, or unless making it an argument saves compilations: when a library op comes again with
/// other sizes, or when many launches differ only in it, as the parts of a wide Concat do in their offsets.
class KernelLibrary {
 public:
  explicit KernelLibrary(Target target) : target_{std::move(target)} {}

  struct Linked {
    std::vector<KernelCall> calls;       ///< One for each launch.
    std::vector<TranslationUnit> units;  ///< The functions that no earlier call gave out.
  };
  /// Spreads the new functions over `compilers` translation units, or over more if those would be large.
  Linked link(const Schedule& schedule, std::size_t compilers = 1);
  /// Call this for translation units that failed to compile, so that link() gives out their functions again.
  void forget(const std::vector<TranslationUnit>& units);

 private:
  struct Variant {
    std::string function;
    BakedIntegers baked;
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
