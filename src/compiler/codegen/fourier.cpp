#include "ir/library/fourier.hpp"

#include <algorithm>

#include "compiler/codegen/sequences.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

Kernel generate_fourier(LibraryKernel& kernel) {
  // More threads would each have too few registers for its twiddle factors.
  constexpr std::int64_t kMostThreads = 512;
  const ir::Node& node = kernel.node();
  const Target& target = kernel.target();
  const std::int64_t length = kernel.operand(0).shape[1].fixed();
  const std::int64_t threads =
      std::min<std::int64_t>({round_up(ceil_div(length, 4), target.wave_size), kMostThreads, target.max_threads});
  const Expr roots = kernel.loader(1, 2);
  Exprs plan{code::stored(node.type), length, threads, 1};
  for (const auto radix : ir::fourier_radices(length)) plan.emplace_back(radix);
  const Expr passes = named("passes");
  kernel.write(code::construct(passes, code::device_name("FourierPasses", plan)));
  kernel.write(call_void(code::member(passes, "preload"), {roots}));
  const Expr signals = kernel.loader(0, 2 * length);
  return kernel.finish(
      call_void(code::device_name("fourier", {length, node.shape[2].fixed(), node.parameters[0] != 0, code::kIndex}),
                {kernel.output(), kernel.integer(node.shape[1]), passes, signals}),
      static_cast<int>(threads), node.shape[0]);
}

}  // namespace reprise::compiler
