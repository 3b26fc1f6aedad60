#pragma once

#include "compiler/target.hpp"
#include "ir/program.hpp"

/// Each pass gives a program with the same meaning and no dead nodes.
namespace reprise::compiler {

ir::Program remove_dead_nodes(ir::Program program);

/// Contraction, maps, softmax and a second contraction become one attention node.
ir::Program join_attention(const ir::Program& program);

/// A constant operand of a contraction becomes its second, where it can be packed.
ir::Program put_weights_second(const ir::Program& program);

/// Moves transposes and reshapes below maps and concats. A producer's layout then flows on until a load undoes it for
/// free, and a contraction's epilogue is only maps.
ir::Program sink_views(const ir::Program& program);

/// Contractions of one operand with several weights become one, with the steps that their epilogues have in common.
ir::Program merge_siblings(const ir::Program& program);

/// A contraction that would leave its tiles mostly empty, or that no unit has the type for, becomes a reduction.
ir::Program reduce_thin_contractions(const ir::Program& program, const Target& target);

/// A few very long reductions become two stages, so that they fill the device.
ir::Program split_long_reductions(const ir::Program& program);

/// Stores weights tile by tile, in the order that waves load them. The layout depends only on the type and the unit,
/// so all of a model's plans share it.
ir::Program pack_weights(const ir::Program& program, const Target& target);

/// In a small program without products, each output gets its own copy of what it is computed from. No kernel then waits
/// for another's result, so they can share a launch. This goes last, since any other pass would join the copies.
ir::Program separate_outputs(ir::Program program);

}  // namespace reprise::compiler
