#include "plan/size_words.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace reprise::plan {
namespace {

using compiler::SizeWord;

std::array<SizeWord, 2> both_words(const ir::Size& size) { return {{{size}, {size, SizeWord::Part::high}}}; }

// A program's launches and its buffers share one table.
std::size_t launch_key(std::size_t launch) { return 2 * launch; }
std::size_t buffer_key(std::size_t buffer) { return 2 * buffer + 1; }

void write_words(std::span<const SizeWord> words, ir::SymbolValues values, std::int32_t* to) {
  std::ranges::transform(words, to, [&](const SizeWord& word) { return word.at(values); });
}

}  // namespace

void SizeWords::Lists::add(std::size_t key, std::span<const SizeWord> list) {
  Hasher hasher;
  for (const SizeWord& word : list) hasher.add(word.digest());
  const auto [entry, is_new] = known.try_emplace(hasher.digest(), words.size());
  if (is_new) words.insert(words.end(), list.begin(), list.end());
  starts[key] = entry->second;
}

SizeWords::SizeWords(const Segment& segment) {
  for (const lowering::SlotInfo& slot : segment.lowered.slots) {
    if (slot.role == lowering::SlotInfo::Role::input && !slot.live_bytes().is_fixed())
      inputs_.add(slot.place, both_words(slot.live_bytes()));
  }
  count_ = inputs_.words.size();
  can_change_ = count_ > 0;

  std::vector<std::set<std::size_t>> symbols_of;
  for (const Program& program : segment.programs) {
    Lists& lists = programs_.emplace_back();
    for (std::size_t i = 0; i < program.calls.size(); ++i) {
      if (!program.calls[i].words.empty()) lists.add(launch_key(i), program.calls[i].words);
    }
    for (const auto* ends : {&program.schedule.inputs, &program.schedule.outputs}) {
      for (const std::size_t buffer : *ends) {
        const ir::Size& bytes = program.schedule.buffers[buffer].live_bytes;
        if (!bytes.is_fixed()) lists.add(buffer_key(buffer), both_words(bytes));
      }
    }
    std::set<std::size_t>& symbols = symbols_of.emplace_back();
    for (const SizeWord& word : lists.words) ir::for_each_symbol(word.size, [&](std::size_t n) { symbols.insert(n); });
  }

  std::map<std::size_t, std::size_t> shared_instance;
  const auto add_run = [&](const lowering::Compute& step, const lowering::Locate&,
                           std::span<const lowering::Iteration> iterations) {
    const std::set<std::size_t>& symbols = symbols_of[step.program];
    const auto counters = static_cast<std::size_t>(
        std::ranges::count_if(iterations, [&](const auto& each) { return symbols.contains(each.repeat->counter); }));
    const bool may_be_skipped = segment.programs[step.program].schedule.may_be_skipped;
    can_change_ = can_change_ || may_be_skipped || symbols.size() > counters;
    const bool is_shared = counters == 0 && !may_be_skipped;
    const std::size_t instance =
        is_shared ? shared_instance.try_emplace(step.program, instances_.size()).first->second : instances_.size();
    instance_of_run_.push_back(instance);
    if (instance < instances_.size()) return;
    instances_.push_back({step.program, count_, {iterations.begin(), iterations.end()}});
    count_ += programs_[step.program].words.size();
  };
  lowering::for_each_run(segment.lowered.steps, segment.lowered.slots, add_run);
}

std::vector<std::size_t> SizeWords::group_bounds() const {
  std::vector<std::size_t> bounds{0};
  for (const Instance& instance : instances_) bounds.push_back(instance.first);
  bounds.push_back(count_);
  bounds.erase(std::ranges::unique(bounds).begin(), bounds.end());
  return bounds;
}

void SizeWords::fill(ir::SymbolValues values, std::span<std::int32_t> words) const {
  write_words(inputs_.words, values, words.data());
  std::vector<std::int64_t> in_loop;
  for (const auto& [program, first, iterations] : instances_) {
    if (!iterations.empty()) in_loop.assign(values.begin(), values.end());
    if (lowering::enter(iterations, in_loop)) {
      write_words(programs_[program].words, iterations.empty() ? values : in_loop, words.data() + first);
    } else {
      // No blocks, and no bytes to copy.
      std::fill_n(words.data() + first, programs_[program].words.size(), 0);
    }
  }
}

std::int32_t SizeWords::start_of(std::size_t run, std::size_t key) const {
  const Instance& instance = instances_[instance_of_run_[run]];
  return static_cast<std::int32_t>(instance.first + programs_[instance.program].starts.at(key));
}

std::int32_t SizeWords::of_launch(std::size_t run, std::size_t launch) const {
  return start_of(run, launch_key(launch));
}

std::int32_t SizeWords::of_buffer(std::size_t run, std::size_t buffer) const {
  return start_of(run, buffer_key(buffer));
}

}  // namespace reprise::plan
