#pragma once

#include "compiler/passes/rewriter.hpp"
#include "compiler/target/target.hpp"

/// Each pass leaves a program with the same meaning and no dead nodes.
namespace reprise::compiler {

ir::Program remove_dead_nodes(ir::Program program);

/// A matmul, maps, a softmax and a second matmul become one attention node.
void join_attention(Rewriter& rewriter);

/// A matmul of two quantised operands multiplies their int8 codes, and applies the zero points and scales to its sums.
void multiply_codes(Rewriter& rewriter);

/// With Target::narrowing, gives float32 values a 16-bit type, except for the program's inputs and outputs and what
/// needs the range or the bits. This pass alone changes a program's results by more than the order of its sums.
void narrow_floats(Rewriter& rewriter, const Target& target);

/// Finds the band of keys that an attention's masks leave visible, and replaces each part of a mask that depends only
/// on that band. A constant bias is laid out for vector loads.
void simplify_masks(Rewriter& rewriter);

/// A matmul's constant operand becomes its second, which is the one that can be packed.
void put_weights_second(Rewriter& rewriter);

/// Moves transposes and reshapes past maps and concats, until they fold into a load. A matmul is then followed directly
/// by its maps, which become its epilogue.
void sink_views(Rewriter& rewriter);

/// A concat that starts with all the parts of an earlier one takes that as its first part. The concats of a dense block
/// can then be slices of one buffer.
void nest_concats(Rewriter& rewriter);

/// Matmuls of one operand with different weights become one, together with the maps that their epilogues have in
/// common.
void merge_siblings(Rewriter& rewriter, const Target& target);

/// A large convolution of few channels, such as a 7x7 one of an RGB image, would load its patches an element at a time.
/// This stores the image with each row of a window in whole vectors.
void unfold_stems(Rewriter& rewriter);

/// A large matmul's operand that is not contiguous along K, such as an image with channels first, gets a copy that is.
/// Fusion stores the copy if the GEMM reads it often enough.
void turn_operands(Rewriter& rewriter);

/// Stores weights tile by tile, in the order that waves load them. The layout depends on the MMA instruction, and not
/// on the number of rows: siblings are stored together whether or not they were merged, and a matmul that becomes a
/// reduction reads the same tiles. So all plans of a model share one copy.
void pack_weights(Rewriter& rewriter, const Target& target);

/// A matmul that would leave its tiles mostly empty, or whose type no GEMM kernel takes, becomes a reduction.
void reduce_thin_contractions(Rewriter& rewriter, const Target& target);

/// Where a tensor is quantised by its own range, each row of its codes finds that range from partial results. So do
/// its scale and its zero point, and all three share a launch.
void spread_ranges(Rewriter& rewriter);

/// Long reductions with few rows are each split into two reductions, so that they fill the device. A mean and the
/// variance about it then take one pass over the data.
void split_long_reductions(Rewriter& rewriter);

/// Sets Node::is_rounded and Node::is_quick. A 16-bit value is rounded for all its readers if a comparison, min or max
/// reads it, or if it is both stored and computed with. Other values keep float32's range and precision, as the squares
/// in a norm must. No pass that builds nodes may follow this one.
ir::Program settle_precision(ir::Program program, const Target& target);

/// In a small program without matmuls, each output gets its own copy of its computation. The kernels are then
/// independent, and horizontal fusion gives them one launch. This pass is last, since any other would merge the copies
/// again.
ir::Program separate_outputs(ir::Program program);

}  // namespace reprise::compiler
