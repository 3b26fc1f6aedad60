#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plan/size_words.hpp"
#include "reprise/executable.hpp"
#include "reprise/graph.hpp"

namespace reprise::runtime {

/// A segment's size words on the device. Those that can change are a Param, so that each replay has its own.
class SizeBlock {
 public:
  /// Graphs start with the words for `values`. The segment must outlive this.
  SizeBlock(const Device& device, const plan::Segment& segment, ir::SymbolValues values);

  const plan::SizeWords& layout() const { return layout_; }

  /// Adds a kernel, whose last two arguments are the block and `first_word`.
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
  std::optional<AnyParam> param_;
  Memory constant_;  ///< In place of the Param, if the words cannot change.
};

}  // namespace reprise::runtime
