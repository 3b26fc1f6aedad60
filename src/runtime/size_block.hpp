#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "plan/size_words.hpp"
#include "reprise/executable.hpp"
#include "reprise/graph.hpp"

namespace reprise::runtime {

/// A segment's size words on the device. Those that can change are Params, so that each replay has its own. There is
/// one for each group of words, so that a graph with a few of a loop's iterations does not hold the words of them all.
class SizeBlock {
 public:
  /// Graphs start with the words for `values`. The segment must outlive this.
  SizeBlock(const Device& device, const plan::Segment& segment, ir::SymbolValues values);

  const plan::SizeWords& layout() const { return layout_; }

  /// Adds a kernel, whose last two arguments are a block of words, and the place in it of `first_word`.
  void launch(Graph& graph, const Function& function, const Geometry& geometry, std::vector<Argument> arguments,
              std::int32_t first_word) const;
  /// Adds a copy of as many bytes as the two words from `first_word` on say.
  void copy(Graph& graph, const Memory& from, const Memory& to, std::int32_t first_word) const;

  void resize(ir::SymbolValues values) { layout_.fill(values, words_); }
  /// Gives the executable's later runs the words of the last resize(). False if none of its nodes reads them.
  bool send_to(Executable& executable) const;

 private:
  plan::SizeWords layout_;
  std::vector<std::int32_t> words_;
  std::vector<std::size_t> group_bounds_;
  std::vector<AnyParam> params_;                              ///< For each group.
  std::unordered_map<const void*, std::size_t> first_words_;  ///< By the address of a Param's initial value.
  Memory constant_;                                           ///< In place of the Params, if the words cannot change.
};

}  // namespace reprise::runtime
