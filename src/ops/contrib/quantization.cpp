// com.microsoft's operators on block-quantized weights.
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
  const auto given = [&](std::size_t input) { return call.has(input) ? std::optional{call[input]} : std::nullopt; };
  const Dims result = join(call[0].extents(0, call[0].rank() - 1), {shape[0]});
  // Empty weights stand for a projection that is left out.
  if (call[1].size() == 0) return (call.has(5) ? call[5] : call[0].scalar(0)).broadcast(result);
  const BlockRows matrix{
      {1, shape[0]}, shape[1], bit_width(call, "bits", 4), call.count("block_size"), call[1], call[2], given(3),
      given(5),      given(4)};
  return multiply(call[0].merge(0, call[0].rank() - 1).unsqueeze(0), matrix).reshape(result);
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
      {"com.microsoft.MatMulNBits", 1, kNarrowFloats, 6, matmul_n_bits, check_packing},
  };
  return kOperators;
}

}  // namespace reprise::ops
