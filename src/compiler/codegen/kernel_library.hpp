#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/codegen/words.hpp"
#include "compiler/schedule/schedule.hpp"
#include "compiler/target/target.hpp"

namespace reprise::compiler {

/// A kernel's integer argument, which follows the pointers.
struct IntegerArgument {
  std::int64_t value = 0;
  std::size_t bytes = 4;   ///< 4 or 8.
  bool is_buffer = false;  ///< Only in a plan of version 1: it passes the address of the buffer with that number.
};

struct KernelCall {
  std::string function;
  std::vector<IntegerArgument> integers;
  /// If there are any, the kernel's last arguments are `const int* words, int first_word`, and it reads number i from
  /// words[first_word + i]. Number 0 is Launch::blocks: blocks from there on leave at once. The words must be in place
  /// before the previous kernel starts.
  std::vector<SizeWord> words;
};

/// The device headers and some kernels, as one source for the kernel compiler.
struct TranslationUnit {
  std::string source;
  std::vector<std::string> functions;
  std::vector<std::size_t> starts{};  ///< Where each function's text begins. It needs only the headers.
};

/// Prints kernel templates as functions, and remembers which functions exist. A fixed integer is a literal, unless
/// many launches of the schedule differ only in it, as the parts of a wide Concat do in their offsets. A launch's
/// function depends on its schedule alone, never on earlier ones.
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
  Target target_;
  std::set<std::string> given_out_;
};

}  // namespace reprise::compiler
