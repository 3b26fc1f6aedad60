#include "plan/units.hpp"

#include <algorithm>

#include "core/shape.hpp"

namespace reprise::plan {

std::string_view headers_of(const compiler::TranslationUnit& unit) {
  return std::string_view{unit.source}.substr(0, unit.starts.at(0));
}

Unit kernels_of(const compiler::TranslationUnit& unit) {
  const std::string_view source = unit.source;
  Unit kernels;
  for (std::size_t i = 0; i < unit.functions.size(); ++i) {
    const std::size_t end = i + 1 < unit.starts.size() ? unit.starts[i + 1] : source.size();
    kernels.push_back({&unit.functions[i], source.substr(unit.starts[i], end - unit.starts[i])});
  }
  return kernels;
}

std::string text_of(const Unit& unit) {
  std::string text;
  for (const KernelText& kernel : unit) text += kernel.text;
  return text;
}

std::vector<Unit> deal_out(Unit all, std::size_t compilers) {
  // Each unit pays for parsing the headers, so units are large; but a compiler's time grows faster than its source.
  constexpr std::int64_t kKernelsPerUnit = 24;
  constexpr std::int64_t kBytesPerUnit = 1 << 20;
  // A kernel's kind says more about its cost than its length does, since most of its code is in the headers. So the
  // kernels of each kind are dealt out in turn. A name is the kind, an underscore and a digest.
  std::ranges::sort(all, std::greater{}, [](const KernelText& each) {
    const std::string_view name = *each.name;
    return std::tuple{name.substr(0, name.rfind('_')), each.text.size(), name};
  });
  std::int64_t bytes = 0;
  for (const KernelText& kernel : all) bytes += std::ssize(kernel.text);
  const std::int64_t fewest = std::max(ceil_div(std::ssize(all), kKernelsPerUnit), ceil_div(bytes, kBytesPerUnit));
  std::vector<Unit> units(std::min(round_up(fewest, static_cast<std::int64_t>(compilers)), std::ssize(all)));
  for (std::size_t i = 0; i < all.size(); ++i) units[i % units.size()].push_back(all[i]);
  return units;
}

}  // namespace reprise::plan
