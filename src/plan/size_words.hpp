#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "plan/plan.hpp"

namespace reprise::plan {

/// The layout of the words from which one segment's kernels and copies read their sizes. A new shape changes these
/// words and nothing else. A *run* is one call that lowering::for_each_run makes, counted from 0.
class SizeWords {
 public:
  /// The segment must outlive this.
  explicit SizeWords(const Segment& segment);

  std::size_t count() const { return count_; }
  /// False if the words are the same for all shapes, as when only a loop's iterations need them.
  bool can_change() const { return can_change_; }
  /// The first word of each group, in order, and then count(). No launch or copy reads two groups, and none is empty.
  std::vector<std::size_t> group_bounds() const;
  /// Writes count() words, for one value of each of the segment's symbols.
  void fill(ir::SymbolValues values, std::span<std::int32_t> words) const;

  /// The first of KernelCall::words.
  std::int32_t of_launch(std::size_t run, std::size_t launch) const;
  /// These two give the low word of a number of bytes that is not fixed. The high word follows.
  std::int32_t of_buffer(std::size_t run, std::size_t buffer) const;
  std::int32_t of_input(std::size_t place) const { return static_cast<std::int32_t>(inputs_.starts.at(place)); }

 private:
  /// Lists of words, end to end. Equal lists are held once.
  struct Lists {
    void add(std::size_t key, std::span<const compiler::SizeWord> list);

    std::vector<compiler::SizeWord> words;
    std::map<std::size_t, std::size_t> starts;
    std::map<Digest, std::size_t> known;
  };
  /// The words of one program, in the given iterations. Runs whose words are equal share one.
  struct Instance {
    std::size_t program;
    std::size_t first;
    std::vector<lowering::Iteration> iterations;
  };

  std::int32_t start_of(std::size_t run, std::size_t key) const;

  Lists inputs_;
  std::vector<Lists> programs_;
  std::vector<Instance> instances_;
  std::vector<std::size_t> instance_of_run_;
  std::size_t count_ = 0;
  bool can_change_ = false;
};

}  // namespace reprise::plan
