#pragma once

#include "compiler/passes/rewriter.hpp"
#include "compiler/target/target.hpp"

/// Each pass leaves a program with the same meaning and no dead nodes.
namespace reprise::compiler {

enum class Extent { m, n, k };
/// Whether an extent of a contraction differs between a model's plans. No choice should then follow its value.
using Varies = std::function<bool(const ir::Node& contraction, Extent, std::int64_t value)>;

ir::Program remove_dead_nodes(ir::Program program);

/// Contraction, maps, softmax and a second contraction become one attention node.
void join_attention(Rewriter& rewriter);

/// A constant operand of a contraction becomes its second, where it can be packed.
void put_weights_second(Rewriter& rewriter);

/// Moves transposes and reshapes below maps and concats. A producer's layout then flows on until a load undoes it for
/// free, and a contraction's epilogue is only maps.
void sink_views(Rewriter& rewriter);

/// Contractions of one operand with several weights become one, with the steps that their epilogues have in common.
void merge_siblings(Rewriter& rewriter);

/// A contraction that would leave its tiles mostly empty, or that no unit has the type for, becomes a reduction.
void reduce_thin_contractions(Rewriter& rewriter, const Target& target, const Varies& varies);

/// A few very long reductions become two stages, so that they fill the device.
void split_long_reductions(Rewriter& rewriter);

/// Stores weights tile by tile, in the order that waves load them. The layout depends only on the type and the unit,
/// so all of a model's plans share it.
void pack_weights(Rewriter& rewriter, const Target& target, const Varies& varies);

/// Sets Node::is_rounded and Node::is_quick. A half value is rounded for all its readers if a test or an extreme sees
/// it, or if it is both stored and computed with. Others keep float32's range and bits, as the squares in a norm must.
/// No pass that builds nodes may follow.
ir::Program settle_precision(ir::Program program, const Target& target);

/// In a small program without products, each output gets its own copy of what it is computed from. No kernel then waits
/// for another's result, so they can share a launch. This goes last, since any other pass would join the copies.
ir::Program separate_outputs(ir::Program program);

}  // namespace reprise::compiler
