#include "compiler/codegen/kernel_library.hpp"

#include <algorithm>
#include <utility>

#include "compiler/target/mma.hpp"
#include "core/error.hpp"

namespace reprise::embedded {
extern const std::string_view kernel_headers;
}

namespace reprise::compiler {
namespace {

// This many launches from the same nodes of the model are the steps of a loop.
constexpr std::ptrdiff_t kFewestSteps = 3;
// Once a schedule has this many functions of one form and grid, compile time matters more than literals do.
constexpr std::ptrdiff_t kMostAlike = 16;
// A kernel compiler's time and memory grow faster than its source does.
constexpr std::size_t kMostUnitBytes = 1 << 20;
// Arguments may take 4 KiB, and the pointers need their share.
constexpr std::ptrdiff_t kMaxIntegerArguments = 128;

std::string prelude_for(const Target& target) {
  return fmt::format("#define RP_WAVE {}\n#define RP_EARLY_START {:d}\n#define {}\n{}", target.wave_size,
                     target.early_start, traits_of(target.mma_family).macro, embedded::kernel_headers);
}

/// Equal for templates that differ only in their integers' values.
Digest form_of(const KernelTemplate& kernel) {
  Hasher hasher;
  hasher.add(kernel.function.digest).add(kernel.threads).add(kernel.cluster).add(kernel.open);
  for (std::size_t i = 0; i < kernel.integers.size(); ++i) {
    if (needs_64_bits(kernel.integers[i])) hasher.add(i);
  }
  return hasher.digest();
}

bool serves(const BakedIntegers& baked, const std::vector<std::int64_t>& integers) {
  return std::ranges::equal(baked, integers,
                            [](const auto& fixed, std::int64_t value) { return !fixed || *fixed == value; });
}

std::string function_name(const KernelTemplate& kernel, const BakedIntegers& baked) {
  Hasher hasher;
  hasher.add(form_of(kernel));
  for (const std::optional<std::int64_t>& value : baked) hasher.add(value.has_value()).add(value.value_or(0));
  return kernel.kind + "_" + hasher.digest().hex().substr(0, 16);
}

/// Makes arguments of the integers that differ from the most similar of `earlier`, or are arguments there.
BakedIntegers generalise(const std::vector<std::int64_t>& integers, const std::vector<BakedIntegers>& earlier) {
  BakedIntegers best{integers.begin(), integers.end()};
  std::ptrdiff_t fewest = kMaxIntegerArguments + 1;
  for (BakedIntegers baked : earlier) {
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

TranslationUnit& unit_with_room(std::vector<TranslationUnit>& units, std::size_t fewest, const Target& target) {
  const auto smallest =
      std::ranges::min_element(units, {}, [](const TranslationUnit& unit) { return unit.source.size(); });
  if (units.size() >= fewest && smallest->source.size() < kMostUnitBytes) return *smallest;
  return units.emplace_back(TranslationUnit{.source = prelude_for(target)});
}

}  // namespace

KernelLibrary::Variant KernelLibrary::variant_for(const Launch& launch, const std::vector<Variant>& known,
                                                  bool is_in_loop) const {
  const auto is_alike = [&](const Variant& variant) {
    return variant.link == links_ && variant.blocks == launch.blocks;
  };
  const bool has_many_alike = std::ranges::count_if(known, is_alike) >= kMostAlike;
  std::vector<BakedIntegers> earlier;
  for (const Variant& variant : known) {
    const bool comes_again = variant.origins == launch.origins && (variant.link < links_ || is_in_loop);
    if (comes_again || (has_many_alike && is_alike(variant))) earlier.push_back(variant.baked);
  }
  BakedIntegers baked = generalise(launch.kernel.integers, earlier);
  for (const std::size_t i : launch.kernel.open) baked[i].reset();
  return {.baked = std::move(baked), .origins = launch.origins, .blocks = launch.blocks, .link = links_};
}

void KernelLibrary::forget(const std::vector<TranslationUnit>& units) {
  for (const TranslationUnit& unit : units) {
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
        return other.origins == launch.origins && other.kernel.function == kernel.function;
      });
      variant = variants.insert(variants.end(),
                                variant_for(launch, variants, !launch.origins.empty() && steps >= kFewestSteps));
      variant->function = function_name(kernel, variant->baked);
      TranslationUnit& unit = unit_with_room(linked.units, compilers, target_);
      print_kernel(kernel, variant->function, variant->baked, unit.source);
      unit.functions.push_back(variant->function);
    }
    KernelCall& call = linked.calls.emplace_back(KernelCall{variant->function});
    for (std::size_t i = 0; i < kernel.integers.size(); ++i) {
      if (!variant->baked[i])
        call.integers.push_back({kernel.integers[i], needs_64_bits(kernel.integers[i]) ? 8U : 4U});
    }
  }
  return linked;
}

}  // namespace reprise::compiler
