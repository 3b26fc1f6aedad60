// Small work wants few steps in each thread, on every compute unit. Large work wants several loads in flight in each
// thread, few barriers, and each row read once.
#include "compiler/schedule/row_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "compiler/schedule/tiling.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

constexpr std::int64_t kBlock = 128;
constexpr std::int64_t kLargeBlock = 512;
constexpr std::int64_t kLargestBlock = 1024;
constexpr std::int64_t kHeld = 32;  ///< Elements that a thread of the largest block has registers for.
constexpr std::int64_t kSector = 32;
constexpr std::int64_t kLine = 128;
constexpr std::int64_t kMostSpan = 32;
constexpr std::int64_t kMostPartialBytes = 512;  ///< Of one wave, in shared memory.
constexpr std::int64_t kSmallWindow = 9;
constexpr std::size_t kMostRowOptions = 16;

std::int64_t power_above(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

std::int64_t power_below(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
}

class Ranker {
 public:
  Ranker(const RowWork& work, const Target& target) : work_{work}, target_{target} {}

  std::vector<RowLayout> rank() && {
    if (work_.reductions == 0) {
      rank_maps();
    } else if (work_.rows_are_adjacent) {
      rank_columns();
    } else {
      rank_rows();
    }
    return std::move(ranked_);
  }

 private:
  std::int64_t threads_to_fill(std::int64_t each) const { return target_.compute_units * each; }
  std::int64_t slots(int lanes) const { return work_.rows_are_adjacent ? work_.rows / lanes : work_.rows; }
  std::int64_t runs(int lanes) const { return work_.rows_are_adjacent ? work_.length : work_.length / lanes; }
  /// How many rows put about 64 bytes of loads in flight.
  std::int64_t loads_in_flight(int lanes) const { return std::min<std::int64_t>(64 / (lanes * work_.bytes), 16); }
  /// Up to `wanted`, but few enough that the threads still fill the device.
  std::int64_t repeats_for(std::int64_t wanted, std::int64_t threads) const {
    return std::min(power_below(wanted), power_below(threads / threads_to_fill(2048)));
  }

  /// Of all a thread's rows. Wide windows share most of their loads, and with few lanes the rest fit into registers.
  std::int64_t most_steps(int lanes) const {
    const bool slides = work_.width > 1 && work_.length > kSmallWindow && lanes <= 2;
    return work_.most_steps() * (slides ? 4 : 1);
  }

  /// Clamps `layout` to what the kernel supports. On entry its team counts the threads of the whole cluster.
  void add(RowLayout layout) {
    const std::int64_t wave = target_.wave_size;
    if (layout.lanes < 1 || layout.lanes > work_.most_lanes || layout.team < 1 || layout.repeats < 1) return;
    if (layout.cluster > target_.most_cluster || layout.team > power_above(runs(layout.lanes))) return;
    layout.span = std::clamp<std::int64_t>(
        layout.span, 1, std::min(kMostSpan, kMostPartialBytes / (std::int64_t{layout.lanes} * work_.wide_bytes)));
    layout.span = layout.team == 1 ? 1 : std::min(layout.span, power_above(slots(layout.lanes)));
    const std::int64_t steps = ceil_div(runs(layout.lanes), layout.team);
    layout.team /= layout.cluster;
    const std::int64_t together = layout.team * layout.span;
    if (together > kLargestBlock || (layout.cluster > 1 && (together < kBlock || layout.team < 2))) return;
    const std::int64_t all = power_above(ceil_div(slots(layout.lanes), layout.repeats) * layout.team);
    layout.threads = together > wave ? together : std::clamp(all, wave, std::max(layout.threads, wave));
    if (layout.repeats > 1 &&
        (together > wave || layout.repeats * steps > most_steps(layout.lanes) || layout.repeats > slots(layout.lanes) ||
         !work_.unrolls(steps, layout.lanes, layout.threads))) {
      layout.repeats = 1;
    }
    if (ranked_.size() < kMostRowOptions && std::ranges::count(ranked_, layout) == 0) ranked_.push_back(layout);
  }

  /// Fewer lanes make more threads, each with fewer instructions.
  int lanes_to_spread(std::int64_t threads_for_each_slot) const {
    int lanes = work_.most_lanes;
    const int fewest = std::max(4 / work_.bytes, 1);
    while (lanes > fewest && slots(lanes) * threads_for_each_slot < threads_to_fill(kBlock)) lanes /= 2;
    return lanes;
  }

  void rank_maps() {
    const int lanes = work_.most_lanes;
    const std::int64_t repeats =
        std::min(repeats_for(loads_in_flight(lanes) / 2, slots(lanes)), power_below(work_.most_steps()));
    add({.lanes = lanes, .threads = kBlock, .repeats = repeats});
    if (slots(lanes) < threads_to_fill(2048)) {
      for (const int fewer : {lanes, lanes / 2, lanes / 4}) {
        for (const std::int64_t threads : {kBlock, kBlock / 2, kBlock * 2}) add({.lanes = fewer, .threads = threads});
      }
      return;
    }
    for (const std::int64_t threads : {kBlock, 2 * kBlock, kLargeBlock}) {
      for (const std::int64_t each : {repeats, repeats * 2, repeats / 2})
        add({.lanes = lanes, .threads = threads, .repeats = each});
    }
  }

  /// With `team * span` threads for a row, in blocks of about `block` if the device can join them.
  void add_spread(int lanes, std::int64_t team, std::int64_t span, std::int64_t block) {
    const std::int64_t cluster = std::clamp<std::int64_t>(team * span / block, 1, target_.most_cluster);
    add({.lanes = lanes,
         .team = std::min(team, kLargestBlock * cluster / span),
         .span = span,
         .threads = kBlock,
         .cluster = cluster});
  }

  void rank_rows() {
    const int lanes = work_.most_lanes;
    const std::int64_t all = power_above(runs(lanes));
    const std::int64_t to_fill = power_above(ceil_div(threads_to_fill(kLargeBlock), work_.rows));
    const std::int64_t steps = std::min(loads_in_flight(lanes), work_.most_steps());
    const std::int64_t to_stream = std::max(power_above(ceil_div(all, steps)), kLine / (lanes * work_.bytes) / 2);
    const std::int64_t to_hold = power_above(ceil_div(all, std::min(kHeld / lanes, work_.most_steps())));
    // A barrier costs more than a few more loads in each thread.
    const std::int64_t most = to_stream <= target_.wave_size ? target_.wave_size : kLargeBlock;
    const std::int64_t team = std::min({all, std::max(to_stream, to_fill), most});
    const auto add_team = [&](int its_lanes, std::int64_t size, std::int64_t threads) {
      if (its_lanes < 1 || size < 1) return;
      const std::int64_t wanted = loads_in_flight(its_lanes) / ceil_div(runs(its_lanes), size);
      add({.lanes = its_lanes, .team = size, .threads = threads, .repeats = repeats_for(wanted, work_.rows * size)});
    };
    // In packed weights, a cache line holds pieces of several rows. Neighbouring threads take those rows.
    if (const std::int64_t span = work_.packed_bytes > 0 ? kLine / work_.packed_bytes : 1; span > 1) {
      const std::int64_t together = std::min(team, kLargeBlock / span);
      for (const std::int64_t size : {together, together / 2, together * 2})
        add({.lanes = lanes, .team = size, .span = span, .threads = kBlock});
      add({.lanes = lanes, .team = std::min(team, kLargeBlock / kTileSize), .span = kTileSize, .threads = kBlock});
    }
    const bool is_long = work_.revisits && to_hold > kLargeBlock;
    if (is_long) add_spread(lanes, to_hold, 1, to_hold > kLargestBlock ? kLargeBlock : kLargestBlock);
    for (const std::int64_t size : {team, team / 2, team * 2, team / 4}) add_team(lanes, size, kBlock);
    if (work_.revisits && to_hold >= kLargeBlock) {
      for (const std::int64_t size : {to_hold, to_hold / 2, to_hold * 2}) {
        for (const std::int64_t block : {kLargeBlock, kLargeBlock / 2, kLargestBlock})
          add_spread(lanes, size, 1, block);
      }
      return;
    }
    add_team(lanes, std::min<std::int64_t>(team, target_.wave_size), target_.wave_size);
    add_team(lanes, team, 2 * kBlock);
    add({.lanes = lanes, .team = team, .threads = kBlock});
    add_team(lanes / 2, team * 2, kBlock);
    add_team(lanes / 2, team, kBlock);
    add_team(lanes / 4, team * 4, kBlock);
    add_team(lanes / 2, std::min<std::int64_t>(team, target_.wave_size), target_.wave_size);
  }

  /// One thread takes all of a window. Its neighbours along the width share most of their loads.
  void add_windows(int lanes, std::int64_t most_repeats, std::int64_t threads) {
    std::int64_t repeats = work_.width > 1 ? std::min(most_repeats, most_steps(lanes) / work_.length) : 1;
    while (repeats > 1 && work_.width % repeats != 0) --repeats;
    add({.lanes = lanes, .threads = threads, .repeats = std::max<std::int64_t>(repeats, 1)});
  }

  void add_columns(int lanes, std::int64_t team, std::int64_t bytes, std::int64_t block) {
    if (lanes < 1 || lanes > work_.most_lanes || team < 1) return;
    const std::int64_t access = std::int64_t{lanes} * work_.bytes;
    std::int64_t span = std::clamp<std::int64_t>(std::max(bytes / access, kBlock / team), 1, kMostSpan);
    const std::int64_t most = kLargestBlock * (work_.revisits ? target_.most_cluster : 1);
    while (span * access > kSector && team * span > most) span /= 2;
    add_spread(lanes, team, span, work_.revisits ? block : team * span);
  }

  void rank_columns() {
    constexpr std::int64_t kWindow = 25;
    const int most = work_.most_lanes;
    const std::int64_t all = power_above(work_.length);
    const bool is_large = slots(most) >= threads_to_fill(kLargeBlock);
    const bool is_window = work_.length <= kWindow || (!work_.revisits && is_large);
    // A wide window is bound by the loads from the first-level cache, which neighbours along the width share.
    if (work_.width > 1 && work_.length > kSmallWindow && work_.length <= 49 && most > 1) {
      const std::int64_t repeats = slots(2) / threads_to_fill(2 * kBlock);
      if (repeats > 0) add_windows(2, std::min<std::int64_t>(repeats, 4), kBlock);
    }
    if (is_window) {
      // Each lane has its own chain of arithmetic.
      int lanes = std::min(most, std::max(4 / work_.bytes, work_.rows > threads_to_fill(4096) ? 4 : 2));
      while (work_.revisits && lanes > 1 && lanes * work_.length > 2 * kHeld) lanes /= 2;
      add_windows(lanes, std::min<std::int64_t>(slots(lanes) / threads_to_fill(kLargestBlock), 2), kBlock);
      for (const int each : {most, most / 2, most / 4}) {
        add_windows(each, 1, kBlock);
        add_windows(each, 2, kBlock);
        add_windows(each, 4, kBlock);
        add_windows(each, 7, kBlock);
        add_windows(each, 1, is_large ? 2 * kBlock : kBlock / 2);
      }
      add_windows(lanes, 1, 2 * kBlock);
    }
    // The second stage of a split reduction is all latency. Its mean and variance can share a launch only in blocks
    // that are not the largest, and without clusters.
    if (work_.length > kBlock * 2 && work_.rows * work_.length <= threads_to_fill(kLargestBlock) && work_.rows <= 256 &&
        work_.bytes > 2) {
      const int few = std::min(most, 4);
      const std::int64_t team = std::min(all / 2, kLargeBlock);
      add({.lanes = few, .team = team, .threads = kBlock});
    }
    // Each lane is combined across the team on its own.
    const bool is_small = work_.length > kBlock && work_.rows * work_.length <= threads_to_fill(2 * kLargestBlock);
    int lanes = work_.revisits ? std::min(most, is_small ? 2 : 4) : lanes_to_spread(std::min(all / 4, kBlock));
    // A window's weights are float32.
    if (work_.width > 1) lanes = std::min(lanes, 4);
    const std::int64_t to_fill = power_above(ceil_div(threads_to_fill(kLargeBlock), slots(lanes)));
    const std::int64_t to_hold =
        work_.revisits ? power_above(ceil_div(all, std::min(kHeld / lanes, work_.most_steps()))) : 1;
    const std::int64_t team = std::max(to_hold, std::min({ceil_div(all, 4), to_fill, kBlock}));
    const bool streams = work_.rows * work_.length >= threads_to_fill(kLargestBlock * kHeld);
    std::int64_t bytes = streams ? kLine : kSector;
    // With rows enough to fill the device, a block may as well take whole lines. They may be of halves that it widens.
    while (work_.revisits && bytes < 2 * kLine && 2 * bytes * team <= kLargeBlock * lanes * work_.bytes &&
           work_.rows * work_.bytes >= 2 * bytes * target_.compute_units) {
      bytes *= 2;
    }
    add_columns(lanes, team, bytes, kLargeBlock);
    add_columns(lanes, team, streams ? kLine / 2 : 2 * kSector, kLargeBlock);
    add_columns(lanes, team / 2, bytes, kLargeBlock);
    add_columns(lanes, team * 2, bytes, kLargeBlock);
    add_columns(lanes * 2, team, bytes, kLargeBlock);
    add_columns(lanes / 2, team / 2, bytes, kLargeBlock);
    add_columns(lanes, team, bytes, kLargestBlock);
    add_columns(lanes, team, bytes, kLargeBlock / 2);
    add_columns(lanes, team, kSector, kLargestBlock);
    add_columns(lanes, team / 4, bytes, kLargeBlock);
    add_windows(lanes, 1, kBlock);
  }

  const RowWork& work_;
  const Target& target_;
  std::vector<RowLayout> ranked_;
};

}  // namespace

std::int64_t RowWork::most_steps() const {
  constexpr std::int64_t kMostText = 1024;  // bounds compile time
  return std::clamp<std::int64_t>(kMostText / values, 1, 64);
}

bool RowWork::unrolls(std::int64_t steps, int lanes, std::int64_t threads) const {
  if (steps > most_steps()) return false;
  if (!revisits) return steps <= (rows_are_adjacent ? 49 : 16);
  return steps * lanes <= (threads > kLargeBlock ? kHeld : 2 * kHeld);
}

std::string RowLayout::name() const {
  std::string text = fmt::format("lanes {} block {}", lanes, threads);
  for (const auto& [word, count] : {std::pair{"team", team}, {"span", span}, {"rows", repeats}, {"cluster", cluster}}) {
    if (count > 1) text += fmt::format(" {} {}", word, count);
  }
  return text;
}

std::vector<RowLayout> rank_layouts(const RowWork& work, const Target& target) { return Ranker{work, target}.rank(); }

}  // namespace reprise::compiler
