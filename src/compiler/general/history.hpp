#pragma once

#include <array>
#include <map>
#include <set>

#include "compiler/general/kernel_memo.hpp"
#include "compiler/passes/passes.hpp"

namespace reprise::compiler {

/// What differs between the programs that a model, or one segment of it, gives for different signatures.
class Variation {
 public:
  struct News {
    bool is_first = false;     ///< It equals the first that was noted.
    bool varies_more = false;  ///< The passes would now treat the first differently than they did.
  };
  /// Takes note of a lowered program.
  News note(const ir::Program& program);
  const ir::Program& first() const { return first_; }

  /// Of a contraction that has its weights second.
  bool varies(const ir::Node& contraction, Extent extent) const;

  /// Constants that two programs have in common, after the passes, are taken to be the same in all. Acts only once.
  void settle_constants(const ir::Program& a, const ir::Program& b);
  /// Has kernels compute the other constants, such as masks and positions, so that a plan need not upload them.
  void unfold_the_rest(ir::Program& program) const;

 private:
  using Extents = std::array<std::int64_t, 3>;

  std::optional<Digest> first_key_;
  ir::Program first_;
  std::map<std::pair<int, int>, Extents> contractions_;  ///< By origin, and place among that origin's.
  std::set<std::pair<int, Extent>> varying_;             ///< By origin.
  std::optional<std::vector<Digest>> settled_;           ///< Ascending.
};

/// What compiling a model's earlier programs has taught. It stops growing once the kernels are general.
class History {
 public:
  explicit History(const Target& target) : kernels_{target} {}

  /// The same for programs with the same kinds of inputs and outputs, which end at the same node of the model.
  Variation& variation_of(const ir::Program& program);
  KernelMemo& kernels() { return kernels_; }

 private:
  std::map<Digest, Variation> variations_;
  KernelMemo kernels_;
};

}  // namespace reprise::compiler
