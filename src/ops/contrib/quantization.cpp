// com.microsoft's operators on block-quantized weights.
#include "ops/common/matmul.hpp"
#include "ops/common/packed.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

void check_packing(const Call& call) {
  if (call.flag("weight_prepacked")) unsupported("the layout that 'weight_prepacked' names");
  bit_width(call, "bits", 4);
}

Expr matmul_n_bits(const Call& call) {
  const Shape shape{call.count("N"), call.count("K")};
  const Dims result = join(call[0].extents(0, call[0].rank() - 1), {shape[0]});
  // Empty weights stand for a projection that is left out.
  if (call[1].size() == 0) return (call.has(5) ? call[5] : call[0].scalar(0)).broadcast(result);
  const BlockRows matrix{{1, shape[0]},
                         shape[1],
                         bit_width(call, "bits", 4),
                         call.count("block_size"),
                         call[1],
                         call[2],
                         call.given(3),
                         call.given(5),
                         call.given(4)};
  return multiply(call, call[0].merge(0, call[0].rank() - 1).unsqueeze(0), matrix).reshape(result);
}

/// What the 16 codes of bitsandbytes' FP4 or NF4 stand for.
std::vector<double> bnb4_levels(const Call& call) {
  const std::int64_t kind = call.integer("quant_type");
  if (kind != 0 && kind != 1) invalid("'quant_type' is {}, but must be 0 or 1", kind);
  if (kind == 1) {
    return {-1,        -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0,
            0.0795803, 0.1609302,  0.2461123,   0.33791524, 0.44070983,  0.562617,    0.72295684,   1};
  }
  std::vector<double> levels;
  for (const double sign : {1, -1}) {
    for (const double twelfths : {0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0}) levels.push_back(sign * twelfths / 12);
  }
  return levels;
}

/// Blocks run on from one row into the next, and a byte's first code is in its high bits.
Expr matmul_bnb4(const Call& call) {
  const Dims shape{call.count("N"), call.count("K")};
  const Expr pairs = unpack_bits(call[1].reshape({call[1].size(), 1}), 4).flip(1);
  const Expr codes = pairs.merge(0, 2).slice(0, 0, element_count(shape));
  const Expr scales = by_block(kept(call.ranked(2, 1)).wide(), codes, 0, call.count("block_size"));
  const Expr levels = call.table(bnb4_levels(call), ElementType::float32).gather(0, codes);
  const Expr weights = (levels * scales).cast(call[0].type()).reshape(shape);
  return matmul(call[0], call.flag("transB", true) ? weights.transpose({1, 0}) : weights);
}

/// Unlike Gather, it gives zeros for an index out of range.
Expr gather_quantized(const Call& call) {
  const bool in_bytes = call[0].onnx_type() == ElementType::uint8;
  const std::int64_t bits = in_bytes ? bit_width(call, "bits", 4) : 4;
  const auto integers = [&](Expr x) { return in_bytes ? unpack_bits(x, bits) : kept_integers(x); };
  const Expr codes = integers(call[0]);
  const Expr scales = kept(call[2]).cast(ElementType::float32);
  const auto blocked = [&](Expr x) {
    return by_block(x, codes, call.integer("quantize_axis", 1), call.count("block_size", 128));
  };
  const Expr middle = call.has(3) ? blocked(integers(call[3]).slice(-1, 0, scales.extent(-1)))
                                  : codes.scalar(in_bytes ? 1 << (bits - 1) : 0);
  const Expr table = ((codes - middle).cast(ElementType::float32) * blocked(scales)).cast(call[2].type());
  const std::int64_t axis = table.axis(call.integer("gather_axis", 0));
  const Expr indices = call[1].cast(ElementType::int64);
  const Expr is_inside = (indices >= -table.extent(axis)) & (indices < table.extent(axis));
  return select(is_inside.unsqueeze(-1, table.rank() - 1 - axis), table.gather(axis, select(is_inside, indices, 0)), 0);
}

}  // namespace

Family contrib_quantization_operators() {
  static constexpr Operator kOperators[] = {
      {"com.microsoft.GatherBlockQuantized", 1, kNarrowFloats, 4, gather_quantized, check_packing},
      {"com.microsoft.MatMulBnb4", 1, kNarrowFloats, 3, matmul_bnb4},
      {"com.microsoft.MatMulNBits", 1, kNarrowFloats, 6, matmul_n_bits, check_packing},
  };
  return kOperators;
}

}  // namespace reprise::ops
