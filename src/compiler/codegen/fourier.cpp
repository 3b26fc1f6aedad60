#include "ir/library/fourier.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/codegen/sequences.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

Kernel generate_fourier(LibraryKernel& kernel) {
  // More would leave each too few registers for its twiddle factors.
  constexpr std::int64_t kMostThreads = 512;
  const ir::Node& node = kernel.node();
  const Target& target = kernel.target();
  const std::int64_t length = kernel.operand(0).shape[1];
  const std::int64_t threads =
      std::min<std::int64_t>({round_up(ceil_div(length, 4), target.wave_size), kMostThreads, target.max_threads});
  const std::string roots = kernel.loader(1, 2);
  kernel.write(fmt::format("rp::FourierPasses<{}, {}, {}, 1, {}> passes;", stored_name(node.type), length, threads,
                           fmt::join(ir::fourier_radices(length), ", ")));
  kernel.write(fmt::format("passes.preload({});", roots));
  const std::string signals = kernel.loader(0, 2 * length);
  return kernel.finish(fmt::format("rp::fourier<{}, {}, {}, Index>(out, {}, passes, {});", length, node.shape[2],
                                   node.parameters[0] != 0, kernel.integer(node.shape[1]), signals),
                       static_cast<int>(threads), node.shape[0]);
}

}  // namespace reprise::compiler
