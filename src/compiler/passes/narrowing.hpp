#pragma once

#include <map>
#include <mutex>

#include "compiler/analysis.hpp"

namespace reprise::compiler {

/// The 16-bit type that one model's float32 programs run in. It remembers the sizes of the model's constants, since
/// each look reads a whole weight. Safe from several threads.
class Narrowing {
 public:
  explicit Narrowing(ElementType type) : type_{type} {}

  ElementType type() const { return type_; }
  /// The largest absolute value among the constant's finite elements.
  double magnitude_of(const ir::Program& program, ir::Value constant);

 private:
  ElementType type_;
  std::mutex mutex_;
  std::map<Digest, double> magnitudes_;
};

/// What may be done with a value, judged by how it is computed. From `plain` on, each is more demanding than the last.
enum class Width : std::uint8_t {
  narrow,    ///< It has the 16-bit type.
  plain,     ///< It is float32, and is rounded where it meets a narrow value.
  precise,   ///< An input, a mean or a small constant. What reads it computes in float32, but a matmul rounds it.
  position,  ///< It follows from integers, such as sizes and indices. No matmul rounds it.
  huge,      ///< It may overflow, as masks, squares and sums may. So may what follows, until something bounds it.
  logit,     ///< It lies between an attention's scores and its softmax, and is never stored.
};

struct Typing {
  Width width = Width::plain;
  bool is_computed_wide = false;  ///< For a narrow value: it is rounded only after an operation in float32.
};

/// The typing of each value that is not constant. Only float32 values become narrow.
PerValue<Typing> choose_widths(const ir::Program& program, Narrowing& narrowing);

/// The operands of a view, a pad, a concat or a gather whose elements it takes. Empty for any other node.
std::span<const ir::Value> moved_operands(const ir::Node& node);

}  // namespace reprise::compiler
