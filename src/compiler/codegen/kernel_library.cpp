#include "compiler/codegen/kernel_library.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "compiler/codegen/printer.hpp"
#include "compiler/target/mma.hpp"

namespace reprise::embedded {
extern const std::string_view kernel_headers;
}

namespace reprise::compiler {
namespace {

// This many launches from the same nodes of the model are the steps of a loop.
constexpr std::size_t kFewestSteps = 3;
// Once a schedule has this many functions of one form and grid, compile time matters more than literals do.
constexpr std::size_t kMostAlike = 16;
// A kernel compiler's time and memory grow faster than its source does.
constexpr std::size_t kMostUnitBytes = 1 << 20;
// Arguments may take 4 KiB, and the pointers need their share.
constexpr std::size_t kMaxIntegerArguments = 128;

std::string prelude_for(const Target& target) {
  return fmt::format("#define RP_WAVE {}\n#define RP_EARLY_START {:d}\n#define {}\n{}", target.wave_size,
                     target.early_start, traits_of(target.mma_family).macro, embedded::kernel_headers);
}

/// Equal for templates that differ only in their fixed integers' values, and in their symbolic integers' formulas.
Digest form_of(const KernelTemplate& kernel) {
  Hasher hasher;
  hasher.add(kernel.function.digest).add(kernel.threads).add(kernel.cluster).add(kernel.divisors);
  if (kernel.resident > 0) hasher.add(kernel.resident);
  for (std::size_t i = 0; i < kernel.integers.size(); ++i) {
    if (needs_64_bits(kernel.integers[i])) hasher.add(i);
  }
  return hasher.digest();
}

std::string function_name(const KernelTemplate& kernel, const Linkage& linkage) {
  Hasher hasher;
  hasher.add(form_of(kernel));
  for (std::size_t i = 0; i < kernel.integers.size(); ++i) {
    const bool is_literal = kernel.integers[i].is_fixed() && !std::ranges::binary_search(linkage.arguments, i);
    hasher.add(is_literal).add(is_literal ? kernel.integers[i].fixed() : 0);
  }
  if (linkage.has_words) hasher.add(true);
  return kernel.kind + "_" + hasher.digest().hex().substr(0, 16);
}

using Places = std::vector<std::size_t>;

/// The fixed integers in which some launches of one form differ. None if there are too many to be arguments.
Places differences_among(const std::vector<Launch>& launches, const Places& some) {
  const Sizes& first = launches[some[0]].kernel.integers;
  Places slots;
  for (std::size_t slot = 0; slot < first.size(); ++slot) {
    const auto differs = [&](std::size_t i) { return launches[i].kernel.integers[slot] != first[slot]; };
    if (first[slot].is_fixed() && std::ranges::any_of(some, differs)) slots.push_back(slot);
  }
  return slots.size() <= kMaxIntegerArguments ? slots : Places{};
}

/// Finds the integers that are the bits of an element, and no size or position.
void find_elements(const code::Node& node, std::size_t first_integer, std::set<std::size_t>& slots) {
  const std::span<const code::Node> children = node.children();
  if (node.kind == code::Kind::call && children[0].name == "literal" && children[1].kind == code::Kind::integer)
    slots.insert(first_integer + children[1].number);
  if (node.kind == code::Kind::part) first_integer += node.number;
  for (const code::Node& child : children) find_elements(child, first_integer, slots);
}

/// Sorts launches of one form into those that differ only in elements, as quantised layers do in their scales.
std::vector<Places> by_positions(const std::vector<Launch>& launches, const Places& some) {
  std::set<std::size_t> elements;
  find_elements(launches[some[0]].kernel.function.root, 0, elements);
  std::map<Digest, Places> sorted;
  for (const std::size_t i : some) {
    const Sizes& integers = launches[i].kernel.integers;
    Hasher positions;
    for (std::size_t slot = 0; slot < integers.size(); ++slot) {
      if (integers[slot].is_fixed() && !elements.contains(slot)) positions.add(integers[slot].fixed());
    }
    sorted[positions.digest()].push_back(i);
  }
  return {std::views::values(sorted).begin(), std::views::values(sorted).end()};
}

/// For each launch, the fixed integers that it takes as arguments, so as to share its function with others.
std::vector<Places> arguments_of(const std::vector<Launch>& launches) {
  std::map<std::pair<Digest, std::vector<int>>, Places> by_origins;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (!launches[i].origins.empty()) by_origins[{form_of(launches[i].kernel), launches[i].origins}].push_back(i);
  }
  std::vector<Places> arguments(launches.size());
  const auto share = [&](const Places& some) {
    const Places slots = differences_among(launches, some);
    for (const std::size_t i : some) arguments[i] = slots;
  };
  for (const Places& steps : std::views::values(by_origins)) {
    if (steps.size() >= kFewestSteps) share(steps);
  }

  std::map<Digest, Places> by_form;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    if (arguments[i].empty()) by_form[form_of(launches[i].kernel)].push_back(i);
  }
  for (const Places& some : std::views::values(by_form)) {
    if (!differences_among(launches, some).empty()) std::ranges::for_each(by_positions(launches, some), share);
  }

  struct Alike {
    std::set<std::string> first_functions;
    Places rest;
  };
  std::map<std::pair<Digest, std::int64_t>, Alike> by_grid;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    Alike& alike = by_grid[{form_of(launches[i].kernel), launches[i].blocks.most()}];
    std::string function = function_name(launches[i].kernel, {arguments[i]});
    if (alike.first_functions.size() < kMostAlike) {
      alike.first_functions.insert(std::move(function));
    } else if (!alike.first_functions.contains(function)) {
      alike.rest.push_back(i);
    }
  }
  for (const Alike& alike : std::views::values(by_grid)) {
    if (!alike.rest.empty()) share(alike.rest);
  }
  return arguments;
}

/// Lists the launch's words, and notes their places in `linkage`.
std::vector<SizeWord> lay_out_words(const Launch& launch, bool may_be_skipped, Linkage& linkage) {
  using enum SizeWord::Part;
  const KernelTemplate& kernel = launch.kernel;
  linkage.has_words = may_be_skipped || !launch.blocks.is_fixed() || !ir::is_fixed(kernel.integers);
  if (!linkage.has_words) return {};
  std::vector<SizeWord> words{{launch.blocks}};
  for (std::size_t slot = 0; slot < kernel.integers.size(); ++slot) {
    const Size& size = kernel.integers[slot];
    linkage.first_words.push_back(words.size());
    if (size.is_fixed()) continue;
    words.push_back({size});
    if (needs_64_bits(size)) words.push_back({size, high});
    if (std::ranges::binary_search(kernel.divisors, slot))
      words.insert(words.end(), {{size, multiplier}, {size, shift}});
  }
  return words;
}

TranslationUnit& unit_with_room(std::vector<TranslationUnit>& units, std::size_t fewest, const Target& target) {
  const auto smallest =
      std::ranges::min_element(units, {}, [](const TranslationUnit& unit) { return unit.source.size(); });
  if (units.size() >= fewest && smallest->source.size() < kMostUnitBytes) return *smallest;
  return units.emplace_back(TranslationUnit{.source = prelude_for(target)});
}

}  // namespace

void KernelLibrary::forget(const std::vector<TranslationUnit>& units) {
  for (const TranslationUnit& unit : units) {
    for (const std::string& function : unit.functions) given_out_.erase(function);
  }
}

KernelLibrary::Linked KernelLibrary::link(const Schedule& schedule, std::size_t compilers) {
  Linked linked;
  linked.calls.resize(schedule.launches.size());
  std::vector<Places> arguments = arguments_of(schedule.launches);
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    const KernelTemplate& kernel = schedule.launches[i].kernel;
    Linkage linkage{std::move(arguments[i])};
    KernelCall& call = linked.calls[i];
    call.words = lay_out_words(schedule.launches[i], schedule.may_be_skipped, linkage);
    call.function = function_name(kernel, linkage);
    for (const std::size_t slot : linkage.arguments)
      call.integers.push_back({kernel.integers[slot].fixed(), needs_64_bits(kernel.integers[slot]) ? 8U : 4U});
    if (!given_out_.insert(call.function).second) continue;
    TranslationUnit& unit = unit_with_room(linked.units, compilers, target_);
    unit.starts.push_back(unit.source.size());
    print_kernel(kernel, call.function, linkage, unit.source);
    unit.functions.push_back(call.function);
  }
  return linked;
}

}  // namespace reprise::compiler
