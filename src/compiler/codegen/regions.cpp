#include "compiler/codegen/teams.hpp"

namespace reprise::compiler {

Kernel generate_suppress(LibraryKernel& kernel) {
  const std::int64_t length = kernel.operand(0).shape[1];
  const Teams teams{kernel.target(), kernel.node().shape[0], 256, 64 * length};
  const std::string corners = kernel.loader(0, 4);
  const std::string eligible = kernel.loader(1, length);
  const std::string threshold = kernel.loader(2);
  const std::string most = kernel.loader(3);
  return teams.finish(kernel, fmt::format("rp::suppress<{}, Index>(out, {}, {}, {}, {}, {}, {}(0), {}(0));", teams.size,
                                          teams.arguments(kernel), kernel.integer(length),
                                          kernel.integer(kernel.node().shape[1]), corners, eligible, threshold, most));
}

Kernel generate_roi_align(LibraryKernel& kernel) {
  const ir::Node& node = kernel.node();
  const Shape& image = kernel.operand(0).shape;
  const Teams teams{kernel.target(), node.size, 1, 16};
  const std::string pixels = kernel.loader(0, image[3]);
  const std::string regions = kernel.loader(1, 4);
  const std::string images = kernel.loader(2);
  std::string sizes;
  for (const std::int64_t size : {image[1], image[2], image[3], node.shape[2], node.shape[3], node.parameters[0]}) {
    sizes += (sizes.empty() ? "" : ", ") + kernel.integer(size);
  }
  return teams.finish(kernel,
                      fmt::format("rp::roi_align<{}, Index>(out, {}, {{{}}}, {}, {}, {});", node.parameters[1] != 0,
                                  teams.arguments(kernel), sizes, pixels, regions, images));
}

}  // namespace reprise::compiler
