#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/codegen/sequences.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

Kernel generate_linear_attention(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const Target& target = kernel.target();
  const Shape& shape = kernel.operand(0).shape;
  const std::int64_t depth = shape[4];
  const std::int64_t width = kernel.operand(2).shape[3];
  // A step of a shuffle costs about as much as eight more rows for each thread.
  const auto team = std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(ceil_div(depth, 8)), target.wave_size);
  const std::int64_t lanes = std::gcd(width, target.max_threads == 1 ? 16 : depth <= 16 * team ? 4 : 1);
  const int threads = std::min(128, target.max_threads);
  const std::string queries = kernel.loader(0, depth);
  const std::string keys = kernel.loader(1, depth);
  const std::string values = kernel.loader(2, width);
  const std::string decays = kernel.loader(3, depth);
  const std::string rates = kernel.loader(4);
  const std::string states = kernel.loader(5, width);
  const std::string sizes = fmt::format("{}, {}, {}, {}", kernel.integer(shape[0]), kernel.integer(shape[1]),
                                        kernel.integer(shape[2]), kernel.integer(node.parameters[1]));
  return kernel.finish(
      fmt::format("rp::LinearAttention<{}, {}, {}, {}, {}, {}, {}>::run<{}, Index>(out, {}, {}, {}, {}, {}, {}, {});",
                  stored_name(node.type), shape[3], depth, width, team, lanes, node.parameters[0] != 0, threads, sizes,
                  queries, keys, values, decays, rates, states),
      threads, ceil_div(shape[0] * shape[2] * (width / lanes), threads / team));
}

}  // namespace reprise::compiler
