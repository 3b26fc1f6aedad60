#include "stages/context.hpp"

#include <algorithm>
#include <utility>

namespace audio {
namespace {

using Span = reprise::Reach::Span;

/// A receptive field longer than this counts as unbounded, unless the model's padding or `history` suggests a longer
/// one.
constexpr std::int64_t kLongestProbe = 1 << 16;

std::int64_t round_up(std::int64_t value, std::int64_t step) { return (value + step - 1) / step * step; }

/// The model's receptive fields for one input length. Positions are those of the input: a shorter output is aligned
/// with the input's end, and a longer one with its start.
class Probe {
 public:
  Probe(const ModelPorts& model, std::int64_t length)
      : length_{length}, reach_{model.reach(static_cast<int>(length), model.output())} {}

  std::int64_t length() const { return length_; }
  std::int64_t outputs() const { return std::ssize(reach_.spans); }
  std::int64_t begin() const { return std::max<std::int64_t>(length_ - outputs(), 0); }
  std::int64_t end() const { return begin() + outputs(); }
  std::string culprit() const { return reach_.widest_node.empty() ? "" : ", through the node " + reach_.widest_node; }

  Span at(std::int64_t position) const {
    const std::int64_t own = std::min(position, length_ - 1);
    return reach_.spans[position - begin()].value_or(Span{own, own});
  }

  Span over(std::int64_t first, std::int64_t end) const {
    Span all{length_, 0};
    for (std::int64_t i = first; i < end; ++i) all = {std::min(all.first, at(i).first), std::max(all.last, at(i).last)};
    return all;
  }

  /// The end of the latest block of output, up to `limit`, that depends only on input before `limit`.
  std::optional<std::int64_t> end_of_block(std::int64_t limit, int block) const {
    std::int64_t run = 0;
    for (std::int64_t i = limit - 1; i >= begin(); --i) {
      run = at(i).last < limit ? run + 1 : 0;
      if (run == block) return i + block;
    }
    return std::nullopt;
  }

  /// The period of these outputs' receptive fields, if it occurs at least twice. It is above 1 for a model with
  /// strides.
  std::optional<std::int64_t> period(std::int64_t first, std::int64_t end) const {
    for (std::int64_t shift = 1; 2 * shift <= end - first; ++shift) {
      std::int64_t i = first + shift;
      while (i < end && at(i).first == at(i - shift).first + shift && at(i).last == at(i - shift).last + shift) ++i;
      if (i == end) return shift;
    }
    return std::nullopt;
  }

 private:
  std::int64_t length_;
  reprise::Reach reach_;
};

/// None if the model does not take that length.
std::optional<Probe> try_probe(const ModelPorts& model, std::int64_t length) try {
  return Probe{model, length};
} catch (const reprise::Error& error) {
  // A model that is too large to trace still accepts this length, so that error must not be read as a refusal.
  if (error.code() == reprise::ErrorCode::unsupported || error.code() == reprise::ErrorCode::out_of_memory) throw;
  return std::nullopt;
}

/// Doubles the input length until the model gives at least a block.
std::optional<Probe> first_probe(const ModelPorts& model, int block, std::int64_t length) {
  for (; length <= 4 * kMostHistory; length *= 2) {
    if (std::optional<Probe> probe = try_probe(model, length); probe && probe->outputs() >= block) return probe;
  }
  return std::nullopt;
}

void require_whole_periods(std::int64_t period, int block) {
  if (block % period != 0)
    fail("it works in steps of {0} samples, so a block must be a multiple of {0}, and not {1}", period, block);
}

/// For a model whose input cannot be made longer: its length is fixed, or its state would see the history twice.
Context at_one_length(const Probe& probe, int block, bool has_state) {
  if (probe.outputs() < block) fail("it gives {} samples, which is less than a block of {}", probe.outputs(), block);
  const std::optional<std::int64_t> end = probe.end_of_block(probe.length(), block);
  const std::string advice =
      has_state ? R"(no "state" carries them)" : fmt::format("its input is fixed at {} samples", probe.length());
  if (!end) fail("it looks ahead to samples after the block{}, and {}", probe.culprit(), advice);
  if (probe.over(*end - block, *end).first < 0)
    fail("it would restart at every block: it has memory of earlier samples{}, and {}", probe.culprit(), advice);
  require_whole_periods(probe.period(*end - block, *end).value_or(1), block);
  return {static_cast<int>(probe.length() - block), static_cast<int>(probe.end() - *end),
          static_cast<int>(probe.length() - *end)};
}

/// What a block in the middle of a long input needs.
struct Needs {
  std::int64_t history;
  std::int64_t latency;
  std::int64_t period;
  bool operator==(const Needs&) const = default;
};

/// Nothing if that block is still affected by the ends of the input.
std::optional<Needs> needs_in(const Probe& probe, int block) {
  const std::int64_t room = probe.length() - probe.begin();
  const std::int64_t limit = probe.length() - (room - block) / 2 / block * block;
  const std::optional<std::int64_t> end = probe.end_of_block(limit, block);
  if (!end) return std::nullopt;
  const std::int64_t first = std::max(probe.begin(), *end - std::max<std::int64_t>(2 * block, room / 8));
  const std::optional<std::int64_t> period = probe.period(first, limit);
  // A model that gives only one block has no second to compare it with.
  if ((!period && room >= 2 * block) || probe.over(first, limit).first < 0) return std::nullopt;
  if (period) require_whole_periods(*period, block);
  return Needs{std::max<std::int64_t>(limit - block - probe.over(*end - block, *end).first, 0), limit - *end,
               period.value_or(1)};
}

[[noreturn]] void refuse_endless(const Probe& shorter, const Probe& probe) {
  const std::int64_t more_in = probe.length() - shorter.length();
  const std::int64_t more_out = probe.outputs() - shorter.outputs();
  if (more_out != 0 && std::abs(more_out - more_in) > more_in / 32)
    fail("it gives {} samples for {}, but must keep the rate", probe.outputs(), probe.length());
  const std::int64_t middle = probe.begin() + probe.outputs() / 2;
  if (probe.at(middle).last - middle > probe.length() / 4)
    fail(R"(each sample depends on the whole of the sound{}, so it cannot run in blocks; a "frames" stage gives it )"
         "windows of one size",
         probe.culprit());
  fail(R"(it would restart at every block: its memory has no end{}, so no "history" is enough; make that memory an )"
       R"(input and an output, and name them under "state")",
       probe.culprit());
}

/// Tries longer and longer inputs, until two give the same needs. For a model with strides, the history must equal
/// `phase` modulo their period.
Context for_any_length(const ModelPorts& model, Probe probe, int block, int given, int phase) {
  const Span all = probe.over(probe.begin(), probe.end());
  const std::int64_t padding = std::max(-all.first, all.last - probe.length());
  const std::int64_t longest = std::clamp<std::int64_t>(4 * std::max<std::int64_t>({padding, given, probe.begin()}),
                                                        kLongestProbe, 4 * kMostHistory);
  for (Probe shorter = probe;;) {
    const std::optional<Needs> needs = needs_in(probe, block);
    try {
      shorter = std::exchange(probe, {model, probe.length() + round_up(probe.length() / (needs ? 4 : 1), block)});
    } catch (const reprise::Error&) {
      // Attention or a loop over time becomes too large to trace. By then the last probe shows whether its memory is
      // unbounded.
      const Span last = probe.at(probe.end() - 1);
      if (!needs && (last.first == 0 || last.first == -1)) refuse_endless(shorter, probe);
      throw;
    }
    if (needs && needs == needs_in(probe, block)) {
      // A model may give fewer samples than their spans alone would say.
      const std::int64_t lost = probe.begin() == shorter.begin() ? probe.begin() : 0;
      const std::int64_t least = std::max<std::int64_t>({needs->history, lost + needs->latency, given});
      const std::int64_t history = phase + round_up(least - phase, needs->period);
      if (history > kMostHistory) fail("it needs a history of {} samples, and the limit is {}", history, kMostHistory);
      return {static_cast<int>(history), static_cast<int>(probe.end() - probe.length() + needs->latency),
              static_cast<int>(needs->latency)};
    }
    if (shorter.length() >= longest) refuse_endless(shorter, probe);
  }
}

}  // namespace

Context context_for(const ModelPorts& model, int block, std::optional<int> given) {
  if (const std::optional<int> fixed = model.fixed_length()) {
    if (*fixed < block) fail("its input is fixed at {} samples, which is less than a block of {}", *fixed, block);
    return at_one_length({model, *fixed}, block, model.keeps_sound(*fixed));
  }
  const int history = given.value_or(0);
  const std::optional<Probe> asked = try_probe(model, history + block);
  if (asked && asked->outputs() >= block && model.keeps_sound(history + block))
    return at_one_length(*asked, block, true);
  // If the given history yields exactly one block, it was chosen for this model, so keep its alignment to the strides.
  const int phase = asked && asked->outputs() == block ? history : 0;
  const std::optional<Probe> probe = first_probe(model, block, phase + round_up(std::max(4 * block, 1024), block));
  // Either the graph fixes a length that its input declares as open, or the model has an error, which this reports.
  if (!probe) return at_one_length({model, history + block}, block, false);

  if (given && asked && asked->outputs() < block)
    fail(R"(it gives less than a block; "history" must be at least {})", history + block - asked->outputs());
  if (!model.keeps_sound(static_cast<int>(probe->length())))
    return for_any_length(model, *probe, block, history, phase);
  return at_one_length({model, probe->begin() + block}, block, true);
}

}  // namespace audio
