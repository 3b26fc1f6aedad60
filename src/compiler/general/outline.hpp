#pragma once

#include "compiler/fusion/fusion.hpp"

namespace reprise::compiler {

/// All that a group's kernel is generated from, as a structure and a list of numbers.
struct Outline {
  struct Member {
    const ir::Node* node;
    ir::Value value;       ///< None for a view of the route.
    std::uint32_t first;   ///< Among the numbers: its shape, then a view's strides and offset, or a pad's `before`.
    std::int32_t source;   ///< The member that a view reads, or -1.
    bool is_loaded;        ///< Only its shape is listed.
    bool has_own = false;  ///< After its shape comes a literal's bits, or the number of a gather's fault.
  };

  Digest structure;
  std::vector<Member> members;
  std::vector<std::int64_t> numbers;  ///< The last is Group::inner.
  std::vector<int> origins;           ///< As in a Launch.
};

/// Outlines one program's groups, library ops aside.
class Outliner {
 public:
  Outliner(const ir::Program& program, const Fusion& fusion)
      : program_{program}, fusion_{fusion}, place_{program, -1} {}

  Outline operator()(const Group& group);

 private:
  std::int32_t visit(const Group& group, ir::Value value);
  void add(Outline::Member member);

  const ir::Program& program_;
  const Fusion& fusion_;
  PerValue<std::int32_t> place_;  ///< Among the members.
  Outline outline_;
  std::vector<std::int32_t> words_;
};

}  // namespace reprise::compiler
