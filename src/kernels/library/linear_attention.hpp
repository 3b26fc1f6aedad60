#pragma once

#include "kernels/core/reduce.hpp"

namespace rp {

/// The columns of a linear attention's state are independent, so a team of kTeam neighbouring threads takes kLanes of
/// them through all the steps, in registers and with no barrier. kLanes divides kWidth.
template <class Config>
struct LinearAttention {
  using T = typename Config::Element;
  static constexpr int kGroup = Config::kGroup, kDepth = Config::kDepth, kWidth = Config::kWidth;
  static constexpr int kTeam = Config::kTeam, kLanes = Config::kLanes;
  static constexpr bool kCorrects = Config::kCorrects != 0;
  static constexpr int kRows = (kDepth + kTeam - 1) / kTeam;
  using Column = T[kRows];

  struct Token {
    Column query;
    Column key;
    Column decay;
    T value[kLanes];
    T rate;
  };

  static RP_DEVICE int row(int i) { return i * kTeam + threadIdx.x % kTeam; }
  static RP_DEVICE bool has_row(int i) { return kDepth % kTeam == 0 || row(i) < kDepth; }

  /// This thread's share of a vector, with zeros past its end.
  template <class Index, class Vectors>
  static RP_DEVICE void read(Column& share, const Vectors& vectors, Index number) {
    RP_EACH (i, kRows) share[i] = has_row(i) ? vectors(number, row(i)) : T{};
  }

  static RP_DEVICE void project(T (&sums)[kLanes], const Column& vector, const T (&state)[kRows][kLanes]) {
    RP_EACH (l, kLanes) sums[l] = 0;
    RP_EACH (i, kRows)
      RP_EACH (l, kLanes) sums[l] = fma(vector[i], state[i][l], sums[l]);
    RP_EACH (l, kLanes) sums[l] = across<kTeam>(sums[l], [](T a, T b) { return a + b; });
  }

  static RP_DEVICE void write(T* to, const T (&lanes)[kLanes]) {
    if constexpr (kLanes > 1) {
      store(to, pack<T>(lanes));
    } else {
      *to = lanes[0];
    }
  }

  template <int kThreads, class Index, class Queries, class Keys, class Values, class Decays, class Rates, class States>
  static RP_DEVICE void run(T* out, Index batch, Index steps, Index heads, Index kept, const Queries& queries,
                            const Keys& keys, const Values& values, const Decays& decays, const Rates& rates,
                            const States& states) {
    constexpr int kRuns = kWidth / kLanes;
    // Teams past the last column repeat it, since a whole wave must reach each shuffle.
    const Index slot = static_cast<Index>(blockIdx.x) * (kThreads / kTeam) + static_cast<Index>(threadIdx.x / kTeam);
    const Index team = min(slot, batch * heads * kRuns - 1);
    const Index column = remainder<Index>(team, kRuns) * kLanes;
    const Index head = remainder(quotient<Index>(team, kRuns), heads);
    const Index sequence = quotient<Index>(team, kRuns * heads);
    const auto token_at = [&](Index time) RP_INLINE { return (sequence * steps + time) * heads + head; };
    const auto fetch = [&](Index number) RP_INLINE {
      Token token;
      read(token.query, queries, number * kGroup);
      read(token.key, keys, number);
      read(token.decay, decays, number);
      RP_EACH (l, kLanes) token.value[l] = values(number, column + l);
      token.rate = rates(number);
      return token;
    };

    T state[kRows][kLanes];
    RP_EACH (i, kRows)
      RP_EACH (l, kLanes)
        state[i][l] = has_row(i) ? states((sequence * heads + head) * kDepth + row(i), column + l) : 0;
    Token coming = fetch(token_at(0));
    for (Index time = 0; time < steps; ++time) {
      Token token = coming;
      coming = fetch(token_at(min(time + 1, steps - 1)));
      RP_EACH (i, kRows)
        RP_EACH (l, kLanes) state[i][l] *= token.decay[i];
      T sums[kLanes] = {};
      if constexpr (kCorrects) project(sums, token.key, state);
      RP_LANES(T, update, kLanes, token.rate * (token.value[l] - sums[l]));
      RP_EACH (i, kRows)
        RP_EACH (l, kLanes) state[i][l] = has_row(i) ? fma(token.key[i], update[l], state[i][l]) : state[i][l];
      RP_OVERLAP for (int i = 0; i < kGroup; ++i) {
        const Index query = token_at(time) * kGroup + i;
        if (i > 0) read(token.query, queries, query);
        project(sums, token.query, state);
        if (slot == team && threadIdx.x % kTeam == 0) write(out + (query * kWidth + column), sums);
      }
      if (const Index place = time - (steps - kept); place >= 0 && slot == team) {
        const Index first = batch * steps * heads * kGroup + ((sequence * kept + place) * heads + head) * kDepth;
        RP_EACH (i, kRows) {
          if (has_row(i)) write(out + ((first + row(i)) * kWidth + column), state[i]);
        }
      }
    }
  }
};

}  // namespace rp
