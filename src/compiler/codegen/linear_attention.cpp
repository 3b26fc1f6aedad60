#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/codegen/sequences.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

Kernel generate_linear_attention(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const Target& target = kernel.target();
  const Sizes& shape = kernel.operand(0).shape;
  const std::int64_t depth = shape[4].fixed();
  const std::int64_t width = kernel.operand(2).shape[3].fixed();
  // Doubling the team adds a shuffle, which costs about as much as eight more rows for each thread.
  const auto team = std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(ceil_div(depth, 8)), target.wave_size);
  const std::int64_t lanes = std::gcd(width, target.max_threads == 1 ? 16 : depth <= 16 * team ? 4 : 1);
  const int threads = std::min(128, target.max_threads);
  const Expr queries = kernel.loader(0, depth);
  const Expr keys = kernel.loader(1, depth);
  const Expr values = kernel.loader(2, width);
  const Expr decays = kernel.loader(3, depth);
  const Expr rates = kernel.loader(4);
  const Expr states = kernel.loader(5, width);
  const Expr type = kernel.instantiate("LinearAttention", {{"Element", code::stored(node.type)},
                                                           {"kGroup", shape[3].fixed()},
                                                           {"kDepth", depth},
                                                           {"kWidth", width},
                                                           {"kTeam", team},
                                                           {"kLanes", lanes},
                                                           {"kCorrects", node.parameters[0] != 0}});
  return kernel.finish(
      call_void(code::nested(type, "run", {threads, code::kIndex}),
                {kernel.output(), kernel.integer(shape[0]), kernel.integer(shape[1]), kernel.integer(shape[2]),
                 kernel.integer(node.parameters[1]), queries, keys, values, decays, rates, states}),
      threads, ceil_div(shape[0] * shape[2] * (width / lanes), threads / team));
}

}  // namespace reprise::compiler
