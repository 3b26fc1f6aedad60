#include "compiler/codegen/packed_gemv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/shape.hpp"

namespace reprise::compiler {

Kernel generate_packed_product(LibraryKernel& kernel) {
  constexpr std::int64_t kStagedFloats = 4096;
  constexpr std::int64_t kDeepest = 8;
  const Shape& shape = kernel.node().shape;
  const std::int64_t bits = kernel.node().parameters[0];
  const std::int64_t length = kernel.operand(0).shape[2];
  const std::int64_t words = kernel.operand(1).shape[2];
  const bool is_serial = kernel.target().max_threads == 1;
  const int threads = is_serial ? 1 : 256;
  const std::int64_t team = is_serial ? 1 : std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(words), 32);
  const auto blocks = [&](std::int64_t columns) { return shape[0] * ceil_div(shape[2], threads / team * columns); };
  // Two columns share each read of the rows, but must not leave compute units idle.
  const std::int64_t columns = is_serial ? 8 : blocks(2) >= kernel.target().compute_units ? 2 : 1;
  const std::int64_t steps = ceil_div(words, team);
  const std::int64_t most = is_serial ? 1 : std::min(kStagedFloats / (shape[1] * team * (64 / bits)), kDeepest);
  const std::int64_t depth = ceil_div(steps, ceil_div(steps, most));

  std::string sizes;
  for (const std::int64_t size : {length, words, shape[2]}) sizes += (sizes.empty() ? "" : ", ") + kernel.integer(size);
  const std::string codes = kernel.loader(1, words);
  const std::string matrices = kernel.loader(5);
  kernel.write(fmt::format("rp::PackedProduct<Index, {}, {}, {}, {}, {}, {}> product({});", bits, shape[1], threads,
                           team, columns, depth, sizes));
  kernel.write(fmt::format("product.preload({}, {});", codes, matrices));
  const std::string rows = kernel.loader(0, length);
  const std::string scales = kernel.loader(2, words);
  const std::string zero_points = kernel.loader(3, words);
  const std::string biases = kernel.loader(4);
  return kernel.finish(fmt::format("product.run(out, {}, {}, {}, {}, {});", rows, codes, scales, zero_points, biases),
                       threads, blocks(columns));
}

}  // namespace reprise::compiler
