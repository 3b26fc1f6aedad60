#pragma once

#include "kernels/core/reduce.hpp"
#include "kernels/core/teams.hpp"

// Three ways to sort groups of records, which src/ir/library/sort.hpp describes. No two records of a row are equal.
namespace rp {

/// An unsigned number of 32 or 64 bits that orders as `x` does. Zeros are equal, and NaNs are equal and highest.
template <class T>
RP_DEVICE auto ordinal(T x) {
  using Bits = typename Wrapping<int, sizeof(T)>::Type;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  if constexpr (Traits<T>::kIsFloat) {
    const auto bits = bit_cast<Bits>(x);
    return x != x ? ~Bits{} : bits > kSign ? ~bits : bits | kSign;
  } else {
    return static_cast<Bits>(x) ^ (Traits<T>::kIsSigned ? kSign : 0);
  }
}

/// A word of the record that the `width` keys at `position` of `row` make.
template <bool kDescending, bool kIsPacked, class Index, class Load>
RP_DEVICE UInt64 word_from_keys(Load keys, Index width, Index row, Index position, Index word) {
  if (word == width) return position;
  const auto key = ordinal(keys(row, position * width + word));
  const UInt64 directed = kDescending ? ~key : key;
  return kIsPacked ? directed << 32 | position : directed;
}

template <int kWords>
struct Record {
  UInt64 words[kWords];

  static RP_DEVICE Record last() {
    Record record;
    RP_EACH (w, kWords) record.words[w] = ~0ull;
    return record;
  }
  template <class Index, class Words>
  static RP_DEVICE Record read(Words source, Index row, Index position) {
    Record record;
    RP_EACH (w, kWords) record.words[w] = source(row, position, w);
    return record;
  }
  RP_DEVICE void write(UInt64* to) const {
    RP_EACH (w, kWords) to[w] = words[w];
  }
  RP_DEVICE bool operator<(const Record& other) const {
    static_assert(kWords <= 2);
    return words[0] != other.words[0] ? words[0] < other.words[0] : words[kWords - 1] < other.words[kWords - 1];
  }
};

template <int kWords>
RP_DEVICE Record<kWords> shuffle(Record<kWords> record, int mask) {
  RP_EACH (w, kWords) record.words[w] = shuffle(record.words[w], mask);
  return record;
}

/// Each row has `length` records, in groups of `size`. The least `keep` of each group go to an output row of `results`
/// records.
template <class Index>
struct Groups {
  struct Group {
    Index row;
    Index first;
    Index size;
    Index kept;
    Index result;  ///< Its first record's place among all results.
  };

  Index length;
  Index size;
  Index in_row;
  Index keep;
  Index results;

  RP_DEVICE Group at(Index row, Index number) const {
    const Index own_size = min<Index>(size, length - number * size);
    return {row, number * size, own_size, min(keep, own_size), row * results + number * keep};
  }
  RP_DEVICE Group at(Index task) const { return at(quotient(task, in_row), remainder(task, in_row)); }
};

/// Selection sort in a team's registers: takes out the least record, once for each that is kept.
template <int kTeam, int kItems, int kWords, class Index, class Words>
RP_DEVICE void sort_by_selection(UInt64* out, Index tasks, Index iterations, Groups<Index> groups, Words source) {
  using Item = Record<kWords>;
  const auto lesser = [](Item a, Item b) RP_INLINE { return b < a ? b : a; };
  for_each_task<kTeam>(tasks, iterations, [&](Index task, int member, bool is_wanted) RP_INLINE {
    const auto group = groups.at(task);
    Item items[kItems];
    RP_EACH (i, kItems) {
      items[i] = Item::last();
      if (i * kTeam + member < group.size) items[i] = Item::read(source, group.row, group.first + i * kTeam + member);
    }
    for (Index place = 0; place < groups.keep; ++place) {
      Item least = items[0];
      RP_EACH (i, kItems - 1) least = lesser(least, items[i + 1]);
      least = across<kTeam>(least, lesser);
      RP_EACH (i, kItems) items[i] = least < items[i] ? items[i] : Item::last();
      if (is_wanted && member == 0 && place < group.kept) least.write(out + (group.result + place) * kWords);
    }
  });
}

/// A bitonic network over kTile records in shared memory, for each of a block's kTeams teams.
template <int kTeam, int kTeams, int kTile, int kWords, class Index, class Words>
RP_DEVICE void sort_by_network(UInt64* out, Index tasks, Index iterations, Groups<Index> groups, Words source) {
  using Item = Record<kWords>;
  __shared__ Item tiles[kTeams][kTile];
  Item* const tile = tiles[threadIdx.x / kTeam];
  for_each_task<kTeam>(tasks, iterations, [&](Index task, int member, bool is_wanted) RP_INLINE {
    const auto group = groups.at(task);
    for (int i = member; i < kTile; i += kTeam) {
      tile[i] = i < group.size ? Item::read(source, group.row, group.first + i) : Item::last();
    }
    for (int span = 2; span <= kTile; span *= 2) {
      for (int distance = span / 2; distance > 0; distance /= 2) {
        __syncthreads();
        for (int pair = member; pair < kTile / 2; pair += kTeam) {
          const int low = 2 * pair - (pair & (distance - 1));
          // Mirroring the first step lets every comparison sort in ascending order.
          const int high = low ^ (2 * distance == span ? span - 1 : distance);
          const Item a = tile[low];
          const Item b = tile[high];
          tile[low] = b < a ? b : a;
          tile[high] = b < a ? a : b;
        }
      }
    }
    __syncthreads();
    // The next iteration's first writes are to the places that the same thread reads here.
    for (int i = member; is_wanted && i < group.kept; i += kTeam) tile[i].write(out + (group.result + i) * kWords);
  });
}

/// A group is at most kWays sorted runs. A record's place is the sum of its places in each, and the searches for those
/// advance together, so that their loads overlap. `stride` is the highest power of two in `run`.
template <int kWays, class Index, class Words>
RP_DEVICE void sort_by_merging(UInt64* out, Index tasks, Index iterations, Groups<Index> groups, Index run,
                               Index stride, Index words, Words source) {
  for_each_task<1>(tasks, iterations, [&](Index task, int /*member*/, bool /*is_wanted*/) RP_INLINE {
    const Index own = remainder(task, groups.length);
    const auto group = groups.at(quotient(task, groups.length), quotient(own, groups.size));
    const auto precedes = [&](Index other) RP_INLINE {
      Index w = 0;
      while (w + 1 < words && source(group.row, other, w) == source(group.row, own, w)) ++w;
      return source(group.row, other, w) < source(group.row, own, w);
    };
    const Index own_way = quotient(own - group.first, run);
    Index ahead[kWays] = {};
    for (Index step = stride; step > 0; step /= 2) {
      RP_EACH (i, kWays - 1) {
        const Index start = min<Index>((i < own_way ? i : i + 1) * run, group.size);
        const Index last = start + ahead[i] + step - 1;
        const bool is_ahead = precedes(group.first + min<Index>(last, group.size - 1));
        ahead[i] += is_ahead && last < min<Index>(start + run, group.size) ? step : 0;
      }
    }
    Index place = own - group.first - own_way * run;
    RP_EACH (i, kWays - 1) place += ahead[i];
    if (place >= group.kept) return;
    for (Index w = 0; w < words; ++w) out[(group.result + place) * words + w] = source(group.row, own, w);
  });
}

}  // namespace rp
