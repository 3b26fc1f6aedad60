#include "runtime/branches.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "core/error.hpp"

namespace reprise::runtime {
namespace {

using Answers = std::vector<Tensor>;

Tensor list_of(const std::vector<std::int64_t>& numbers) {
  Tensor list{ElementType::int64, {std::ssize(numbers)}};
  std::ranges::copy(numbers, list.mutable_values<std::int64_t>().begin());
  return list;
}

/// Every combination of truth values.
Answers truths(const Shape& shape) {
  Answers all;
  for (std::size_t bits = 0; bits < std::size_t{1} << element_count(shape); ++bits) {
    const std::span<bool> values = all.emplace_back(ElementType::boolean, shape).mutable_values<bool>();
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = (bits >> i & 1U) != 0;
  }
  return all;
}

/// Follows the plan's cuts as runs would, with the host's part alone.
class BranchFinder {
 public:
  BranchFinder(plan::Builder& builder, plan::Plan& plan, const BranchSearch& search, bool stays_near)
      : builder_{builder}, plan_{plan}, search_{search}, stays_near_{stays_near} {}

  struct TooMany {};

  /// Returns whether it has needed no samples.
  bool run() {
    for (const std::vector<std::int64_t>& values : search_.starts) {
      pending_.push_back({plan::kFirstSegment, values});
      while (!pending_.empty()) {
        Place place = std::move(pending_.back());
        pending_.pop_back();
        leave(std::move(place));
      }
    }
    return !has_used_samples_;
  }

 private:
  /// A run at the end of a segment.
  struct Place {
    plan::SegmentId segment;
    std::vector<std::int64_t> values;
    std::map<lowering::Accumulator, std::int64_t> iterations{};
    int sizes_read = 0;
    int departures = 0;  ///< From the sampled runs.
  };

  /// The answers that the sampled runs have given at the cut's node.
  Answers samples_at(const lowering::Segment& cut) {
    has_used_samples_ = true;
    const plan::Plan& sampled = search_.sampled();
    Answers all;
    for (const auto& [id, segment] : sampled.segments) {
      if (segment.parent && node_of(sampled, *segment.parent) == plan_.node_name(cut.origin))
        all.push_back(segment.parent_answer);
    }
    return all;
  }

  static const std::string& node_of(const plan::Plan& plan, plan::SegmentId id) {
    return plan.node_name(plan.segments.at(id).lowered.origin);
  }

  /// Those of which a run should stay near one. None if any answer will do.
  Answers guides_at(const lowering::Segment& cut) {
    if (!stays_near_ || std::holds_alternative<lowering::LoopTest>(cut.end)) return {};
    const plan::Plan& sampled = search_.sampled();
    for (const plan::SegmentId id : std::views::reverse(sampled.path_to(sampled.segments.rbegin()->first))) {
      if (!sampled.segments.at(id).lowered.answer_defines_symbols) continue;
      if (node_of(sampled, id) == plan_.node_name(cut.origin)) return {};
      break;
    }
    return samples_at(cut);
  }

  /// 0 for the same bucket or value, 1 for the next bucket or another value, and else 2.
  static int distance(const lowering::Segment& cut, const Tensor& a, const Tensor& b) {
    if (!cut.answer_defines_symbols || a.size() == 0 || b.size() == 0)
      return std::ranges::equal(a.bytes(), b.bytes()) ? 0 : 1;
    const auto [low, high] =
        std::minmax({std::ranges::max(a.values<std::int64_t>()), std::ranges::max(b.values<std::int64_t>())});
    const std::int64_t top = ir::bucket_of(low).most;
    return high <= top ? 0 : high <= ir::bucket_of(top + 1).most ? 1 : 2;
  }

  /// Guards are about the ends of a bucket, and about multiples of a stride. With `is_thorough`, all small sizes too.
  std::vector<std::int64_t> sizes(bool is_thorough) const {
    constexpr std::int64_t kSmall = 4096;
    constexpr std::int64_t kLongestStride = 8;
    std::vector<std::int64_t> all;
    for (std::int64_t size = search_.most_size; size >= 0; --size) {
      const ir::Range bucket = ir::bucket_of(size);
      const bool is_inside = size + kLongestStride <= std::min(bucket.most, search_.most_size);
      if (is_inside && !(is_thorough && size <= kSmall)) size = bucket.least;
      all.push_back(size);
    }
    return all;
  }

  std::vector<lowering::SlotInfo> slots_of(plan::SegmentId id) const {
    std::vector<lowering::SlotInfo> slots;
    for (const plan::SegmentId each : plan_.path_to(id))
      std::ranges::copy(plan_.segments.at(each).lowered.slots, std::back_inserter(slots));
    return slots;
  }

  /// As LoopAccumulators::measure gives them.
  Answers measures(lowering::Accumulator accumulator, const Place& place, bool is_thorough) const {
    Answers all{list_of({})};
    for (const auto& [id, segment] : plan_.segments) {
      for (const lowering::Transfer& append : segment.lowered.appends) {
        if (append.accumulator != accumulator) continue;
        // The symbols from before the loop are this run's.
        std::vector<std::int64_t> values = segment.lowered.assumptions.example;
        std::copy_n(place.values.begin(), shared_symbols(id, place.segment), values.begin());
        const lowering::SlotInfo row = slots_of(id)[append.slot];
        std::vector<std::int64_t> numbers{static_cast<std::int64_t>(row.type), 0};
        std::ranges::copy(ir::at(row.shape, values), std::back_inserter(numbers));
        for (const std::int64_t count : sizes(is_thorough)) {
          numbers[1] = count;
          if (count > 0) all.push_back(list_of(numbers));
        }
      }
    }
    return all;
  }

  std::size_t shared_symbols(plan::SegmentId a, plan::SegmentId b) const {
    const std::vector<plan::SegmentId> path = plan_.path_to(a);
    const plan::SegmentId last = std::ranges::mismatch(path, plan_.path_to(b)).in1[-1];
    return plan_.segments.at(last).lowered.assumptions.example.size();
  }

  Answers values_read(const lowering::Segment& cut, const Place& place, bool is_thorough) {
    constexpr std::int64_t kMostTruths = 3;
    const lowering::SlotInfo slot = slots_of(place.segment)[cut.read_back().value()];
    const Shape shape = ir::at(slot.shape, place.values);
    if (slot.type == ElementType::boolean && element_count(shape) <= kMostTruths) return truths(shape);
    Answers all;
    if (cut.answer_defines_symbols && element_count(shape) == 1) {
      for (const std::int64_t size : sizes(is_thorough)) all.push_back(scaled_sizes({&size, 1}, shape, size));
      return all;
    }
    for (const Tensor& sample : samples_at(cut)) {
      if (sample.type() != slot.type || sample.shape() != shape) continue;
      all.push_back(sample);
      for (const std::int64_t size : cut.answer_defines_symbols ? sizes(is_thorough) : std::vector<std::int64_t>{})
        all.push_back(scaled_sizes(sample.values<std::int64_t>(), shape, size));
    }
    return all;
  }

  Answers answers_at(const lowering::Segment& cut, Place& place, bool is_thorough) {
    if (const auto* measure = std::get_if<lowering::Measure>(&cut.end))
      return measures(measure->accumulator, place, is_thorough);
    const auto* test = std::get_if<lowering::LoopTest>(&cut.end);
    if (test == nullptr) return values_read(cut, place, is_thorough);
    // The last answer is followed first, and a loop's body must be known before its rows are measured.
    Answers both = truths({});
    if (place.iterations[test->accumulator]++ >= std::min(test->limit.at(place.values), search_.most_size))
      both.pop_back();
    return both;
  }

  void leave(Place place) {
    constexpr std::int64_t kMostVisits = 48;
    constexpr int kMostSizesInARow = 3;
    const plan::Segment& segment = plan_.segments.at(place.segment);
    const lowering::Segment& cut = segment.lowered;
    if (segment.is_last()) return;
    // A later cut may tell apart buckets that this segment serves alike. A state that grows reaches its next bucket
    // only after many iterations.
    std::vector<std::int64_t> buckets = place.values;
    for (std::int64_t& value : buckets) value = ir::bucket_of(value).most;
    buckets.push_back(place.departures);
    const bool is_in_loop = std::ranges::any_of(place.iterations, [](const auto& each) { return each.second > 0; });
    std::int64_t& visits = visits_[{place.segment, buckets}];
    if (visits >= kMostVisits + (is_in_loop ? search_.most_size : 0) ||
        !seen_.emplace(place.segment, place.values).second)
      return;
    ++visits;
    for (const lowering::Accumulator accumulator : cut.resets) place.iterations.erase(accumulator);
    const Answers answers = answers_at(cut, place, left_.insert(place.segment).second);
    cut.assign_symbols(place.values);
    const auto* test = std::get_if<lowering::LoopTest>(&cut.end);
    const Answers guides = guides_at(cut);
    if (cut.answer_defines_symbols && test == nullptr && !is_in_loop && ++place.sizes_read > kMostSizesInARow &&
        !stays_near_)
      throw TooMany{};
    for (const Tensor& answer : answers) {
      const auto to_answer = [&](const Tensor& guide) { return distance(cut, guide, answer); };
      const int departure = guides.empty() ? 0 : std::ranges::min(std::views::transform(guides, to_answer));
      if (place.departures + departure > 1) continue;
      Place next = place;
      next.departures += departure;
      if (test != nullptr && !answer.values<bool>()[0]) next.iterations.erase(test->accumulator);
      if (const std::optional<plan::SegmentId> child = child_for(segment.continues_as, answer, next.values)) {
        next.segment = *child;
        pending_.push_back(std::move(next));
      }
    }
  }

  std::optional<plan::SegmentId> child_for(plan::SegmentId from, const Tensor& answer,
                                           std::vector<std::int64_t>& values) {
    if (const std::optional<plan::SegmentId> known = plan_.follow(from, answer, values)) return known;
    // Each try lowers the model, so a bucket that keeps being refused is given up.
    constexpr int kMostRefusals = 16;
    const bool has_size = plan_.segments.at(from).lowered.answer_defines_symbols && answer.size() > 0;
    const std::int64_t bucket = has_size ? ir::bucket_of(std::ranges::max(answer.values<std::int64_t>())).most
                                         : static_cast<std::int64_t>(digest_of(answer.bytes()).low);
    int& refusals = refusals_[{from, bucket}];
    if (refusals >= kMostRefusals) return std::nullopt;
    if (plan_.segments.size() >= kMostSegmentsAhead) throw TooMany{};
    try {
      const plan::SegmentId added =
          builder_.extend(search_.model, plan_, from, answer, values, [](plan::SegmentId) { return std::nullopt; });
      values = plan_.segments.at(added).lowered.assumptions.example;
      return added;
    } catch (const Error& error) {
      // No run that succeeds has that answer.
      if (error.node().empty() || error.code() == ErrorCode::internal) throw;
      ++refusals;
      return std::nullopt;
    }
  }

  plan::Builder& builder_;
  plan::Plan& plan_;
  const BranchSearch& search_;
  bool stays_near_;
  bool has_used_samples_ = false;
  std::vector<Place> pending_;
  std::set<std::pair<plan::SegmentId, std::vector<std::int64_t>>> seen_;
  std::map<std::pair<plan::SegmentId, std::vector<std::int64_t>>, std::int64_t> visits_;
  std::set<plan::SegmentId> left_;
  std::map<std::pair<plan::SegmentId, std::int64_t>, int> refusals_;
};

}  // namespace

bool add_branches(plan::Builder& builder, plan::Plan& plan, const BranchSearch& search) {
  const plan::Plan first = plan;
  for (const bool stays_near : {false, true}) {
    try {
      return BranchFinder{builder, plan, search, stays_near}.run();
    } catch (const BranchFinder::TooMany&) {
      plan = first;
    }
  }
  fail(ErrorCode::unsupported, "the data can lead to over {} segments; lower the largest size that comes from data",
       kMostSegmentsAhead);
}

Tensor scaled_sizes(std::span<const std::int64_t> sizes, const Shape& shape, std::int64_t size) {
  Tensor scaled{ElementType::int64, shape};
  std::ranges::transform(sizes, scaled.mutable_values<std::int64_t>().begin(), [&](std::int64_t each) {
    const std::int64_t largest = std::ranges::max(sizes);
    return each == largest ? size : each < 2 ? each : each * size / largest;
  });
  return scaled;
}

}  // namespace reprise::runtime
