#pragma once

#include <map>

#include "compiler/codegen/generate.hpp"
#include "compiler/general/pattern.hpp"

namespace reprise::compiler {

/// Remembers the kernels of one model's groups. A group's first kernel has every number baked in. When the group comes
/// again with other numbers it gets a general kernel, whose text holds only the numbers that were the same.
class KernelMemo {
  struct Site;

 public:
  explicit KernelMemo(Target target) : target_{std::move(target)} {}

  /// The groups of one program.
  class Visit {
   public:
    Visit(KernelMemo& memo, const ir::Program& program, const Fusion& fusion);

    /// For group number `i`. `threads` is as in GroupInProgram.
    Kernel kernel(std::size_t i, int threads = 0);
    /// Makes no kernels, but lets the next program's be general.
    void take_samples();

   private:
    Kernel make(std::size_t i, int threads);
    void take_sample(std::size_t i);
    bool has_one_row(std::size_t i, const std::vector<std::int64_t>& numbers) const;

    const Target& target_;
    const ir::Program& program_;
    const Fusion& fusion_;
    std::vector<Outline> outlines_;
    std::vector<Site*> sites_;  ///< Null for a library op.
  };

 private:
  struct Variant {
    Pattern pattern;
    int threads;
    bool has_one_row;
    Kernel kernel;
    std::vector<std::size_t> reads;  ///< Among the outline's members.
    KernelSizes::Formulas formulas;
  };
  /// A group that comes again: in each plan, and in each step of an unrolled loop.
  struct Site {
    bool is_in_loop = false;
    std::vector<Sample> samples;
    std::vector<Variant> variants;
  };
  struct Key {
    Digest structure;
    int origin;
    int ordinal;  ///< Among a program's groups of one structure and origin; -1 in a loop.
    auto operator<=>(const Key&) const = default;
  };

  static std::optional<Kernel> instance_of(const Variant& variant, const Outline& outline);

  Target target_;
  std::map<Key, Site> sites_;
};

}  // namespace reprise::compiler
