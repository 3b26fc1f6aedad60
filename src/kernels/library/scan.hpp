#pragma once

#include "kernels/core/reduce.hpp"
#include "kernels/core/teams.hpp"

namespace rp {

/// The reduction of consecutive elements, from the last restart among them on.
template <class T>
struct Stretch {
  T value;
  bool restarts;
};

template <class T>
struct Prefix {
  Stretch<T> before;  ///< The reduction over the team's earlier threads.
  Stretch<T> total;
};

/// A prefix scan over a team's threads. Every thread of the block must call it. A team larger than a wave must be the
/// whole block.
template <int kTeam, bool kMayRestart, class T, class Join>
RP_DEVICE Prefix<T> prefix_across(Stretch<T> own, Stretch<T> none, Join join) {
  Prefix<T> prefix{none, own};
  if constexpr (kTeam > kWave) {
    __shared__ Stretch<T> waves[kTeam / kWave];
    const int wave = static_cast<int>(threadIdx.x / kWave);
    const Prefix<T> in_wave = prefix_across<kWave, kMayRestart>(own, none, join);
    if (threadIdx.x % kWave == 0) waves[wave] = in_wave.total;
    __syncthreads();
    prefix.total = none;
    RP_EACH (each, kTeam / kWave) {
      if (each == wave) prefix.before = join(prefix.total, in_wave.before);
      prefix.total = join(prefix.total, waves[each]);
    }
    __syncthreads();  // the next call writes `waves` again
  } else if constexpr (kTeam > 1) {
    prefix = prefix_across<kTeam / 2, kMayRestart>(own, none, join);
    const Stretch<T> other{shuffle(prefix.total.value, kTeam / 2),
                           kMayRestart && shuffle(prefix.total.restarts, kTeam / 2)};
    const bool is_later = (threadIdx.x & kTeam / 2) != 0;
    if (is_later) prefix.before = join(other, prefix.before);
    prefix.total = is_later ? join(other, prefix.total) : join(prefix.total, other);
  }
  return prefix;
}

/// The inclusive scan along the middle axis of [outer, length, inner], which has `lines` = outer * inner lines.
template <int kTeam, int kItems, bool kMayRestart, class Index, class T, class Load, class Restarts, class Combine>
RP_DEVICE void scan(T* out, Index lines, Index iterations, Index length, Index inner, T identity, Load load,
                    Restarts restarts, Combine combine) {
  const Stretch<T> none{identity, false};
  const auto join = [&](Stretch<T> a, Stretch<T> b) RP_INLINE {
    return b.restarts ? b : Stretch<T>{combine(a.value, b.value), a.restarts};
  };
  for_each_task<kTeam>(lines, iterations, [&](Index line, int member, bool is_wanted) RP_INLINE {
    const Index row = quotient(line, inner) * length;
    const Index origin = row * inner + remainder(line, inner);
    Stretch<T> carry = none;
    for (Index start = 0; start < length; start += kTeam * kItems) {
      const Index first = start + member * kItems;
      Stretch<T> items[kItems];
      RP_EACH (i, kItems) {
        items[i] = none;
        if (first + i < length) items[i] = {load(origin + (first + i) * inner), restarts(row + first + i)};
      }
      RP_EACH (i, kItems - 1) items[i + 1] = join(items[i], items[i + 1]);
      const Prefix<T> prefix = prefix_across<kTeam, kMayRestart>(items[kItems - 1], none, join);
      const Stretch<T> before = join(carry, prefix.before);
      RP_EACH (i, kItems) {
        if (is_wanted && first + i < length) out[origin + (first + i) * inner] = join(before, items[i]).value;
      }
      carry = join(carry, prefix.total);
    }
  });
}

/// For each query, how many of its row's `length` ascending elements are below it.
template <class Index, class Count, class Sorted, class Queries>
RP_DEVICE void search(Count* out, Index size, Index iterations, Index queries_in_row, Index length, Sorted sorted,
                      Queries queries) {
  for_each_task<1>(size, iterations, [&](Index at, int /*member*/, bool /*is_wanted*/) RP_INLINE {
    const Index row = quotient(at, queries_in_row);
    const auto query = queries(at);
    Index low = 0;
    for (Index left = length; left > 1; left -= left / 2) low += sorted(row, low + left / 2) < query ? left / 2 : 0;
    out[at] = static_cast<Count>(low + (sorted(row, low) < query ? 1 : 0));
  });
}

}  // namespace rp
