#include "compiler/codegen/kernel_library.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "compiler/target/mma.hpp"
#include "core/error.hpp"

namespace reprise::embedded {
extern const std::string_view kernel_headers;
}

namespace reprise::compiler {
namespace {

using Baked = std::vector<std::optional<std::int64_t>>;

// This many launches from the same nodes of the model are the steps of a loop.
constexpr std::ptrdiff_t kFewestSteps = 3;
// After this many functions of one text and size in a schedule, compile time matters more than baked integers.
constexpr std::ptrdiff_t kMostAlike = 16;
// A kernel compiler's time and memory grow faster than its source does.
constexpr std::size_t kMostUnitBytes = 1 << 20;
// Arguments may take 4 KiB, and the pointers need their share.
constexpr std::ptrdiff_t kMaxIntegerArguments = 128;

std::string prelude_for(const Target& target) {
  return fmt::format("#define RP_WAVE {}\n#define RP_EARLY_START {:d}\n#define {}\n{}", target.wave_size,
                     target.early_start, traits_of(target.mma_family).macro, embedded::kernel_headers);
}

bool is_wide(std::int64_t value) { return !std::in_range<std::int32_t>(value); }

/// Equal for templates that differ only in their integers' values.
Digest form_of(const KernelTemplate& kernel) {
  Hasher hasher;
  hasher.add(kernel.parameters).add(kernel.body).add(kernel.threads).add(kernel.cluster).add(kernel.open);
  for (std::size_t i = 0; i < kernel.integers.size(); ++i) {
    if (is_wide(kernel.integers[i])) hasher.add(i);
  }
  return hasher.digest();
}

bool serves(const Baked& baked, const std::vector<std::int64_t>& integers) {
  return std::ranges::equal(baked, integers,
                            [](const auto& fixed, std::int64_t value) { return !fixed || *fixed == value; });
}

std::string literal_of(std::int64_t value) {
  // The lowest value has no literal of its own.
  if (value < 0) return fmt::format("(-{}{} - 1)", -(value + 1), is_wide(value) ? "LL" : "");
  return fmt::format("{}{}", value, is_wide(value) ? "LL" : "");
}

/// All of a function's text that precedes its name.
std::string head_of(const KernelTemplate& kernel) {
  const std::string cluster = kernel.cluster > 1 ? fmt::format("__cluster_dims__({}, 1, 1) ", kernel.cluster) : "";
  return fmt::format("extern \"C\" __global__ void {}__launch_bounds__({})", cluster, kernel.threads);
}

/// All that follows it.
std::string definition_of(const KernelTemplate& kernel, const Baked& baked) {
  std::string text = "(" + kernel.parameters;
  for (std::size_t i = 0; i < baked.size(); ++i) {
    if (!baked[i]) text += fmt::format(", {} n{}", is_wide(kernel.integers[i]) ? "long long" : "int", i);
  }
  text += ") {\n";
  std::string_view rest = kernel.body;
  for (auto mark = rest.find('$'); mark != std::string_view::npos; mark = rest.find('$')) {
    std::size_t i = 0;
    const char* end = std::from_chars(rest.data() + mark + 1, rest.data() + rest.size(), i).ptr;
    const std::optional<std::int64_t>& value = baked[i];
    text += rest.substr(0, mark);
    text += value ? literal_of(*value) : fmt::format("n{}", i);
    rest.remove_prefix(end + 1 - rest.data());
  }
  return text + std::string{rest} + "}\n";
}

/// Leaves open what differs from the nearest of `earlier`, and what that had open.
Baked generalise(const std::vector<std::int64_t>& integers, const std::vector<Baked>& earlier) {
  Baked best{integers.begin(), integers.end()};
  std::ptrdiff_t fewest = kMaxIntegerArguments + 1;
  for (Baked baked : earlier) {
    for (std::size_t i = 0; i < baked.size(); ++i) {
      if (baked[i] != integers[i]) baked[i].reset();
    }
    if (const auto open = std::ranges::count(baked, std::optional<std::int64_t>{}); open < fewest) {
      fewest = open;
      best = std::move(baked);
    }
  }
  return best;
}

Unit& unit_with_room(std::vector<Unit>& units, std::size_t fewest, const Target& target) {
  const auto smallest = std::ranges::min_element(units, {}, [](const Unit& unit) { return unit.source.size(); });
  if (units.size() >= fewest && smallest->source.size() < kMostUnitBytes) return *smallest;
  return units.emplace_back(Unit{.source = prelude_for(target)});
}

}  // namespace

KernelLibrary::Variant KernelLibrary::variant_for(const Launch& launch, const std::vector<Variant>& known,
                                                  bool is_in_loop) const {
  const auto is_alike = [&](const Variant& variant) {
    return variant.link == links_ && variant.blocks == launch.blocks;
  };
  const bool has_many_alike = std::ranges::count_if(known, is_alike) >= kMostAlike;
  std::vector<Baked> earlier;
  for (const Variant& variant : known) {
    const bool comes_again = variant.origins == launch.origins && (variant.link < links_ || is_in_loop);
    if (comes_again || (has_many_alike && is_alike(variant))) earlier.push_back(variant.baked);
  }
  Baked baked = generalise(launch.kernel.integers, earlier);
  for (const std::size_t i : launch.kernel.open) baked[i].reset();
  return {.baked = std::move(baked), .origins = launch.origins, .blocks = launch.blocks, .link = links_};
}

void KernelLibrary::forget(const std::vector<Unit>& units) {
  for (const Unit& unit : units) {
    for (auto& entry : variants_)
      std::erase_if(entry.second,
                    [&](const Variant& each) { return std::ranges::count(unit.functions, each.function); });
  }
}

KernelLibrary::Linked KernelLibrary::link(const Schedule& schedule, std::size_t compilers) {
  Linked linked;
  ++links_;
  linked.calls.reserve(schedule.launches.size());
  for (const Launch& launch : schedule.launches) {
    const KernelTemplate& kernel = launch.kernel;
    std::vector<Variant>& variants = variants_[form_of(kernel)];
    auto variant =
        std::ranges::find_if(variants, [&](const Variant& known) { return serves(known.baked, kernel.integers); });
    if (variant == variants.end()) {
      const auto steps = std::ranges::count_if(schedule.launches, [&](const Launch& other) {
        return other.origins == launch.origins && other.kernel.body == kernel.body;
      });
      variant = variants.insert(variants.end(),
                                variant_for(launch, variants, !launch.origins.empty() && steps >= kFewestSteps));
      const std::string definition = definition_of(kernel, variant->baked);
      const std::string head = head_of(kernel);
      variant->function = kernel.kind + "_" + Hasher{}.add(head).add(definition).digest().hex().substr(0, 16);
      Unit& unit = unit_with_room(linked.units, compilers, target_);
      unit.source += fmt::format("\n{} {}{}", head, variant->function, definition);
      unit.functions.push_back(variant->function);
    }
    KernelCall& call = linked.calls.emplace_back(KernelCall{variant->function});
    for (std::size_t i = 0; i < kernel.integers.size(); ++i) {
      if (!variant->baked[i]) call.integers.push_back({kernel.integers[i], is_wide(kernel.integers[i]) ? 8U : 4U});
    }
  }
  return linked;
}

}  // namespace reprise::compiler
