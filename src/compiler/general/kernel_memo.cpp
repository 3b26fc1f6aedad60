#include "compiler/general/kernel_memo.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/schedule/choices.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

// This many groups from one node of the model are the steps of a loop.
constexpr std::ptrdiff_t kFewestLoopGroups = 3;
constexpr std::size_t kMostSamples = 16;
constexpr std::size_t kMostVariants = 16;
// Arguments may take 4 KiB, and the pointers need their share.
constexpr std::size_t kMostOpen = 128;

Kernel generate_by_kind(const GroupInProgram& source, const Target& target) {
  switch (source.group.kind) {
    case Group::Kind::contraction: return generate_gemm(source, target);
    case Group::Kind::attention: return generate_attention(source, target);
    case Group::Kind::chain: return generate_chain(source, target);
    case Group::Kind::library_op: return generate_library_op(source, target);
    default: return generate_rows(source, target);
  }
}

Kernel generate(const GroupInProgram& source, const Target& target) {
  if (target.choices != nullptr) target.choices->taken.clear();
  Kernel kernel = generate_by_kind(source, target);
  if (target.choices != nullptr) kernel.launch.work.choices = target.choices->taken;
  return kernel;
}

int origin_of(const ir::Program& program, const Group& group) {
  const std::vector<int>& origins = program[group.anchors.empty() ? group.root : group.anchors[0]].origins;
  return origins.empty() ? -1 : origins[0];
}

std::size_t place_of(const Outline& outline, ir::Value value) {
  return std::ranges::find(outline.members, value, &Outline::Member::value) - outline.members.begin();
}

}  // namespace

KernelMemo::Visit::Visit(KernelMemo& memo, const ir::Program& program, const Fusion& fusion)
    : target_{memo.target_},
      program_{program},
      fusion_{fusion},
      outlines_(fusion.groups.size()),
      sites_(fusion.groups.size()) {
  Outliner outliner{program, fusion};
  std::vector<std::pair<Key, std::size_t>> keys;
  for (std::size_t i = 0; i < outlines_.size(); ++i) {
    if (fusion.groups[i].kind == Group::Kind::library_op) continue;
    outlines_[i] = outliner(fusion.groups[i]);
    keys.emplace_back(Key{outlines_[i].structure, origin_of(program, fusion.groups[i]), 0}, i);
  }
  std::ranges::sort(keys);
  for (auto first = keys.begin(), end = first; first != keys.end(); first = end) {
    end = std::find_if(first, keys.end(), [&](const auto& entry) { return entry.first != first->first; });
    const bool is_in_loop = first->first.origin >= 0 && end - first >= kFewestLoopGroups;
    for (auto entry = first; entry != end; ++entry) {
      Key key = entry->first;
      key.ordinal = is_in_loop ? -1 : static_cast<int>(entry - first);
      sites_[entry->second] = &memo.sites_[key];
      sites_[entry->second]->is_in_loop = is_in_loop;
    }
  }
}

std::optional<Kernel> KernelMemo::instance_of(const Variant& variant, const Outline& outline) {
  std::optional<std::vector<std::int64_t>> values = variant.pattern.match(outline.numbers);
  if (!values) return std::nullopt;
  const KernelSizes::Formulas& formulas = variant.formulas;
  for (const auto& [dividend, divisor] : formulas.quotients) values->push_back(ceil_div(dividend.at(*values), divisor));
  for (const auto& [size, limit] : formulas.limits) {
    if (size.roughly_at(*values) >= static_cast<double>(limit)) return std::nullopt;
  }
  Kernel kernel = variant.kernel;
  Launch& launch = kernel.launch;
  for (const std::size_t i : launch.kernel.open) launch.kernel.integers[i] = formulas.integers[i].at(*values);
  launch.blocks = formulas.blocks.at(*values);
  launch.origins = outline.origins;
  for (std::size_t i = 0; i < variant.reads.size(); ++i) kernel.reads[i] = outline.members[variant.reads[i]].value;
  return kernel;
}

// A decoder's steps must not run in the wide tiles of its prompt.
bool KernelMemo::Visit::has_one_row(std::size_t i, const std::vector<std::int64_t>& numbers) const {
  const Group& group = fusion_.groups[i];
  return group.kind == Group::Kind::contraction &&
         numbers[outlines_[i].members[place_of(outlines_[i], group.anchors[0])].first + 1] == 1;
}

Kernel KernelMemo::Visit::kernel(std::size_t i, int threads) {
  if (sites_[i] == nullptr) return generate({program_, fusion_, fusion_.groups[i], threads}, target_);
  const bool is_thin = has_one_row(i, outlines_[i].numbers);
  for (const Variant& variant : sites_[i]->variants) {
    if (variant.threads != threads || variant.has_one_row != is_thin) continue;
    if (std::optional<Kernel> known = instance_of(variant, outlines_[i])) return std::move(*known);
  }
  return make(i, threads);
}

void KernelMemo::Visit::take_sample(std::size_t i) {
  std::vector<Sample>& samples = sites_[i]->samples;
  if (std::ranges::count(samples, outlines_[i].numbers, &Sample::numbers) > 0) return;
  if (samples.size() == kMostSamples) samples.erase(samples.begin() + kMostSamples / 2);
  Sample& sample = samples.emplace_back(Sample{outlines_[i].numbers});
  for (const ir::Value input : program_.inputs)
    sample.inputs.insert(sample.inputs.end(), program_[input].shape.begin(), program_[input].shape.end());
}

void KernelMemo::Visit::take_samples() {
  for (std::size_t i = 0; i < sites_.size(); ++i) {
    if (sites_[i] != nullptr) take_sample(i);
  }
}

Kernel KernelMemo::Visit::make(std::size_t i, int threads) {
  Site& site = *sites_[i];
  const Outline& outline = outlines_[i];
  for (std::size_t step = 0; step < sites_.size() && site.is_in_loop; ++step) {
    if (sites_[step] == &site) take_sample(step);
  }
  take_sample(i);
  const bool is_thin = has_one_row(i, outline.numbers);
  std::vector<Sample> samples = site.samples;
  if (is_thin) std::erase_if(samples, [&](const Sample& sample) { return !has_one_row(i, sample.numbers); });

  const auto variant_for = [&](Pattern pattern) {
    KernelSizes sizes = pattern.settle_around(outline);
    Kernel kernel = generate({program_, fusion_, fusion_.groups[i], threads, &sizes}, target_);
    if (kernel.launch.kernel.open.size() > kMostOpen) throw NotGeneral{};
    kernel.launch.is_general = !pattern.is_fixed();
    std::vector<std::size_t> reads;
    reads.reserve(kernel.reads.size());
    for (const ir::Value read : kernel.reads) reads.push_back(place_of(outline, read));
    return Variant{std::move(pattern), threads, is_thin, std::move(kernel), reads, std::move(sizes.formulas())};
  };
  if (site.variants.size() == kMostVariants) site.variants.erase(site.variants.begin() + 1);
  try {
    site.variants.push_back(variant_for({outline, samples, site.is_in_loop}));
  } catch (const NotGeneral&) {
    site.variants.push_back(variant_for(Pattern{outline.numbers}));
  }
  return instance_of(site.variants.back(), outline).value();
}

}  // namespace reprise::compiler
