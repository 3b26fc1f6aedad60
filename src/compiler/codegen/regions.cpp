#include "compiler/codegen/teams.hpp"

namespace reprise::compiler {

Kernel generate_suppress(LibraryKernel& kernel) {
  const Size& length = kernel.operand(0).shape[1];
  const Teams teams{kernel.target(), kernel.node().shape[0], 256, 64 * length.most()};
  const Expr corners = kernel.loader(0, 4);
  const Expr eligible = kernel.loader(1, length);
  const Expr threshold = code::call(code::wide(kernel.operand(2).type), kernel.loader(2), {0});
  const Expr most = code::call(code::wide(kernel.operand(3).type), kernel.loader(3), {0});
  return teams.finish(
      kernel, code::device_name("suppress", {teams.size, code::kIndex}),
      {kernel.integer(length), kernel.integer(kernel.node().shape[1]), corners, eligible, threshold, most});
}

Kernel generate_roi_align(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const Sizes& image = kernel.operand(0).shape;
  const Teams teams{kernel.target(), node.size, 1, 16};
  const Expr pixels = kernel.loader(0, image[3]);
  const Expr regions = kernel.loader(1, 4);
  const Expr images = kernel.loader(2);
  Exprs sizes;
  for (const Size& size : {image[1], image[2], image[3], node.shape[2], node.shape[3], node.parameters[0]})
    sizes.push_back(kernel.integer(size));
  return teams.finish(kernel, code::device_name("roi_align", {node.parameters[1] != 0, code::kIndex}),
                      {code::braces(sizes), pixels, regions, images});
}

}  // namespace reprise::compiler
