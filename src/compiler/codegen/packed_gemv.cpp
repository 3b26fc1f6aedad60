#include "compiler/codegen/packed_gemv.hpp"

#include <algorithm>
#include <bit>

#include "core/shape.hpp"

namespace reprise::compiler {

Kernel generate_packed_gemv(LibraryKernel& kernel) {
  constexpr std::int64_t kSharedFloats = 4096;
  constexpr std::int64_t kMostPrefetch = 8;
  const Sizes& shape = kernel.node().shape;
  const std::int64_t most_rows = shape[1].most();
  const std::int64_t bits = kernel.node().parameters[0].fixed();
  const Size& length = kernel.operand(0).shape[2];
  const std::int64_t words = kernel.operand(2).shape[2].fixed();
  const bool is_serial = kernel.target().max_threads == 1;
  const int threads = is_serial ? 1 : 256;
  const std::int64_t split_k = is_serial ? 1 : std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(words), 32);
  const auto blocks = [&](std::int64_t columns) { return shape[0] * ceil_div(shape[2], threads / split_k * columns); };
  // With two columns a thread reads the rows half as often, but the halved grid must still fill the device.
  const std::int64_t columns = is_serial ? 8 : blocks(2).most() >= kernel.target().compute_units ? 2 : 1;
  const std::int64_t steps = ceil_div(words, split_k);
  const std::int64_t most =
      is_serial ? 1 : std::min(kSharedFloats / (most_rows * split_k * (64 / bits)), kMostPrefetch);
  const std::int64_t prefetch = ceil_div(steps, ceil_div(steps, most));

  const Exprs sizes{kernel.integer(shape[1]), kernel.integer(length), kernel.integer(words), kernel.integer(shape[2])};
  const Expr codes = kernel.word_loader(1, words);
  const Expr matrices = kernel.loader(5);
  const Expr type = kernel.instantiate("PackedGemv", {{"Position", code::kIndex},
                                                      {"kBits", bits},
                                                      {"kRows", most_rows},
                                                      {"kThreads", threads},
                                                      {"kSplitK", split_k},
                                                      {"kColumns", columns},
                                                      {"kPrefetch", prefetch}});
  const Expr gemv = named("gemv");
  kernel.write(code::construct(gemv, type, sizes));
  kernel.write(call_void(code::member(gemv, "preload"), {codes, matrices}));
  const Expr rows = kernel.loader(0, length);
  const Expr scales = kernel.loader(2, words);
  const Expr zero_points = kernel.loader(3, words);
  const Expr biases = kernel.loader(4);
  const Expr epilogue = kernel.epilogue(shape[2]);
  return kernel.finish(call_void(code::member(gemv, "run"), {rows, codes, scales, zero_points, biases, epilogue}),
                       threads, blocks(columns));
}

}  // namespace reprise::compiler
