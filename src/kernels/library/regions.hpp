#pragma once

#include "kernels/core/reduce.hpp"
#include "kernels/core/teams.hpp"

// Non-max suppression and RoiAlign, which src/ir/library/regions.hpp describes.
namespace rp {

struct Box {
  float top, left, bottom, right;

  /// `max` also keeps the product out of a fused multiply-add, which could move a ratio across the threshold.
  RP_DEVICE float area() const { return max(max(bottom - top, 0.0f) * max(right - left, 0.0f), 0.0f); }

  RP_DEVICE bool overlaps(const Box& other, float threshold) const {
    const Box both{max(top, other.top), max(left, other.left), min(bottom, other.bottom), min(right, other.right)};
    const float common = both.area();
    return common > 0 && common / (area() + other.area() - common) > threshold;
  }
};

/// A block takes a row, 64 candidates at a time. Each thread computes a mask of the candidates that one box would
/// suppress. The sequential part of the algorithm is then only arithmetic on those masks.
template <int kTeam, class Index, class Corners, class Eligible>
RP_DEVICE void suppress(int* out, Index rows, Index iterations, Index length, Index room, Corners corners,
                        Eligible eligible, float threshold, Int64 most) {
  constexpr int kChunk = 64;
  __shared__ Box candidates[kChunk];
  __shared__ UInt64 victims[kChunk];
  const auto limit = static_cast<Index>(max<Int64>(min<Int64>(most, room), 0));
  for_each_task<kTeam>(rows, iterations, [&](Index row, int member, bool is_wanted) RP_INLINE {
    if (!is_wanted) return;  // uniform over the block, so no barrier is missed
    const auto box_at = [&](Index i) RP_INLINE {
      const Index at = row * length + i;
      return Box{corners(at, 0), corners(at, 1), corners(at, 2), corners(at, 3)};
    };
    int* const kept = out + row * room;
    Index count = 0;
    for (Index first = 0; first < length && count < limit && eligible(row, first); first += kChunk) {
      UInt64 dropped = 0;
      for (int c = member; c < kChunk; c += kTeam) {
        const bool takes_part = first + c < length && eligible(row, first + c);
        candidates[c] = takes_part ? box_at(first + c) : Box{};
        if (!takes_part) dropped |= 1ull << c;
      }
      __syncthreads();
      for (Index i = member; i < kChunk + count; i += kTeam) {
        const Box box = i < kChunk ? candidates[i] : box_at(kept[i - kChunk]);
        UInt64 mask = 0;
        RP_OVERLAP for (int c = 0; c < kChunk; ++c) mask |= UInt64{box.overlaps(candidates[c], threshold)} << c;
        if (i < kChunk) victims[i] = mask;
        if (i >= kChunk) dropped |= mask;
      }
      __syncthreads();
      UInt64 alive = ~across<kTeam>(dropped, [](UInt64 a, UInt64 b) { return a | b; });
      for (; alive != 0 && count < limit; ++count) {
        const int c = __popcll(~alive & (alive - 1));
        if (member == 0) kept[count] = static_cast<int>(first + c);
        alive &= (alive - 1) & ~victims[c];
      }
      __syncthreads();
    }
    for (Index i = count + member; i < room; i += kTeam) kept[i] = -1;
  });
}

/// The samples of one bin along one axis of the image.
template <class T, class Index>
struct BinSamples {
  struct Tap {
    bool is_inside;
    Index low;
    Index high;
    T share;  ///< The interpolation weight of `high`.
  };

  RP_DEVICE BinSamples(T corner, T length, Index bin, Index bins, Index samples, Index pixels)
      : size{length / static_cast<T>(bins)}, start{corner + static_cast<T>(bin) * size}, extent{pixels} {
    total = samples > 0 ? static_cast<T>(samples) : size > 0 ? ceil(size) : 0;
    // However large a region is, no more of its samples than this lie inside the image.
    const auto most = static_cast<T>(2 * extent + 8);
    if (samples == 0 && total > most) first = max(floor((-1 - start) * (total / size)) - 2, T{});
    count = samples > 0 ? samples : total > first ? static_cast<Index>(min(total - first, most)) : 0;
  }

  RP_DEVICE Tap tap(Index i) const {
    const T at = start + (first + static_cast<T>(i) + T{0.5f}) * size / total;
    if (!(at >= -1 && at <= static_cast<T>(extent))) return {};
    const T inside = min(max(at, T{}), static_cast<T>(extent - 1));
    const Index low = min<Index>(static_cast<Index>(inside), extent - 1);
    return {true, low, min<Index>(low + 1, extent - 1), inside - static_cast<T>(low)};
  }

  T size;
  T start;
  Index extent;
  T total;
  T first = 0;
  Index count;  ///< How many samples are visited, from `first` on.
};

template <class Index>
struct RoiSizes {
  Index channels, height, width, rows, columns, samples;
};

template <bool kTakesMax, class Index, class T, class Pixels, class Regions, class Images>
RP_DEVICE void roi_align(T* out, Index size, Index iterations, RoiSizes<Index> sizes, Pixels pixels, Regions regions,
                         Images images) {
  for_each_task<1>(size, iterations, [&](Index at, int /*member*/, bool /*is_wanted*/) RP_INLINE {
    const Index line = quotient(at, sizes.columns);
    const Index sheet = quotient(line, sizes.rows);
    const Index region = quotient(sheet, sizes.channels);
    const Index plane = static_cast<Index>(images(region)) * sizes.channels + remainder(sheet, sizes.channels);
    const BinSamples<T, Index> down(regions(region, 0), regions(region, 2), remainder(line, sizes.rows), sizes.rows,
                                    sizes.samples, sizes.height);
    const BinSamples<T, Index> along(regions(region, 1), regions(region, 3), remainder(at, sizes.columns),
                                     sizes.columns, sizes.samples, sizes.width);
    const auto combine = [](T a, T b) RP_INLINE { return kTakesMax ? max(a, b) : a + b; };
    T result = 0;
    // Samples that are not visited are zero.
    bool is_first = static_cast<T>(down.count) == down.total && static_cast<T>(along.count) == along.total;
    for (Index i = 0; i < down.count; ++i) {
      const auto y = down.tap(i);
      for (Index j = 0; j < along.count; ++j, is_first = false) {
        const auto x = along.tap(j);
        const auto pair = [&](Index row, T weight) RP_INLINE {
          const Index pixel_row = plane * sizes.height + row;
          return combine(weight * (1 - x.share) * pixels(pixel_row, x.low),
                         weight * x.share * pixels(pixel_row, x.high));
        };
        const T sample = y.is_inside && x.is_inside ? combine(pair(y.low, 1 - y.share), pair(y.high, y.share)) : 0;
        result = is_first ? sample : combine(result, sample);
      }
    }
    out[at] = kTakesMax || result == 0 ? result : result / (down.total * along.total);
  });
}

}  // namespace rp
