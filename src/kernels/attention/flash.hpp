#pragma once

#include "kernels/attention/fragments.hpp"

namespace rp {

/// Attention on a matrix unit, with the scores and a running softmax in registers.
///
/// A block's kTeams teams split the keys, and merge their results at the end. A team's kWaves waves each have kTiles
/// tiles of queries, and share the kGroups groups of keys that the team takes in a turn. The queries are kSteps unit
/// steps long, and the block's part of the result is kColumns wide.
///
/// `q`, `k` and `v` are `Run(position, chunk)`: 8 elements of one query, key or value. `logits(row, run, scores)` turns
/// the scores of keys 8 * run onward into logits, in place. With kSkips, a score of zero gives a logit of minus
/// infinity only where every finite score would.
template <class T, int kTeams, int kWaves, int kTiles, int kGroups, int kStages, int kSteps, int kColumns, bool kSkips,
          bool kZeroEmptyRows>
class TeamAttention {
  using Tiles = AttentionTiles<T>;
  using Unit = typename Tiles::Unit;
  using Run = typename Tiles::Run;
  using Operand = typename Tiles::Operand;
  using Sums = typename Tiles::Sums;
  static constexpr int kQueries = Tiles::kQueries, kRuns = Tiles::kRuns, kPieces = Unit::kPiecesA;
  static constexpr int kTeamThreads = kWaves * kWave, kRows = 16 * kTiles * kWaves, kKeys = kGroups * kKeyGroup;
  static constexpr int kStepChunks = Unit::kStep / kRun;
  // A wave that is alone loads its keys straight into its operands.
  static constexpr bool kIsAlone = kWaves == 1;
  static_assert(!kSkips || !kIsAlone);

  using Logits = float[kTiles][kQueries][kGroups][kRuns][kRun];
  using PerQuery = float[kTiles][kQueries];

  struct Stage {
    // The spare row puts the steps in different banks.
    alignas(16) T keys[kIsAlone ? 1 : kSteps][kIsAlone ? 1 : kKeys + 1][Tiles::kKeyStride];
    typename Tiles::template Values<kColumns> values[kGroups];
    bool is_finite[16];
  };
  // Only several teams have shares; one alone has results.
  struct Share {
    alignas(16) float sums[kTeams > 1 ? kRows : 1][kColumns + kRun];
    Pack<float, 2> top_and_total[kTeams > 1 ? kRows : 2];
  };
  union Team {
    Stage stages[kStages];
    Share share;
    alignas(16) T results[kRows][kColumns + kRun];
  };

  /// A thread's runs of a turn's keys or values, on their way to shared memory.
  template <int kChunks>
  struct Transit {
    static constexpr int kAll = kKeys * kChunks, kMine = (kAll + kTeamThreads - 1) / kTeamThreads;
    Run runs[kMine];

    template <class Visitor>
    RP_DEVICE void each(const Visitor& visit) {
      RP_EACH (i, kMine) {
        const unsigned member = threadIdx.x % kTeamThreads;
        // In this form, a thread's runs are a constant distance apart.
        if constexpr (kAll % kTeamThreads == 0 && kTeamThreads % kChunks == 0) {
          visit(runs[i], i * (kTeamThreads / kChunks) + member / kChunks, member % kChunks);
        } else {
          const unsigned item = i * kTeamThreads + member;
          if (kAll % kTeamThreads == 0 || item < kAll) visit(runs[i], item / kChunks, item % kChunks);
        }
      }
    }
    template <class Loader>
    RP_DEVICE void fetch(const Loader& loader, int first) {
      each([&](Run& run, unsigned place, int chunk) RP_INLINE {
        run = loader(first + place / kKeyGroup * kKeyGroup + Tiles::key_at(place % kKeyGroup), chunk);
      });
    }
  };

 public:
  struct Shared {
    Team teams[kTeams];
  };

  RP_DEVICE TeamAttention(Shared& shared, int keys) : shared_{shared}, count_{keys} {}

  template <class Q, class K, class V, class Map>
  RP_DEVICE void attend(const Q& q, const K& k, const V& v, const Map& logits) {
    RP_EACH (t, kTiles) {
      RP_EACH (s, kSteps)
        RP_EACH (p, kPieces) queries_[t][s][p] = q(first_row(t) + Unit::a_row(lane(), p), chunk(s, p));
      RP_EACH (i, kQueries) top_[t][i] = minus_infinity();
    }
    fetch(k, v, team() * kKeys);
    const int turns = (count_ - 1) / (kTeams * kKeys) + 1;
    RP_IN_TURN(turn, turns) {
      const int first = (turn * kTeams + team()) * kKeys;
      Stage& stage = shared_.teams[team()].stages[turn % kStages];
      const auto advance = [&]() RP_INLINE {
        if (kStages == 1 && turn > 0) sync_team();
        fill(stage);
        sync_team();
        if (turn + 1 < turns) fetch(k, v, first + kTeams * kKeys);
      };
      if constexpr (!kIsAlone) advance();
      if constexpr (kSkips) {
        if (adds_nothing(stage, logits, first)) continue;
      }
      Logits x;
      score(x, stage, logits, first);
      if constexpr (kIsAlone) advance();
      weigh(x, stage, turns > 1);
    }
    sync_team();
    publish();
    __syncthreads();
  }

  template <int N>
  RP_DEVICE void result(float (&lanes)[N], int row, int column) const {
    if constexpr (kTeams == 1) {
      read(lanes, &shared_.teams[0].results[row][column]);
    } else {
      Pack<float, 2> parts[kTeams];
      RP_EACH (i, kTeams) parts[i] = shared_.teams[i].share.top_and_total[row];
      RP_LANES(float, tops, kTeams, parts[l][0]);
      const float shift = shift_for(highest<kTeams>(tops));
      float total = 0;
      RP_EACH (i, kTeams) {
        float share[N];
        read(share, &shared_.teams[i].share.sums[row][column]);
        const float weight = weight_of(tops[i] - shift);
        total = fma(weight, parts[i][1], total);
        RP_EACH (l, N) lanes[l] = i == 0 ? weight * share[l] : fma(weight, share[l], lanes[l]);
      }
      RP_EACH (l, N) lanes[l] = normalised(lanes[l], total);
    }
  }

 private:
  static RP_DEVICE int lane() { return threadIdx.x % kWave; }
  static RP_DEVICE int wave() { return threadIdx.x / kWave % kWaves; }
  static RP_DEVICE int team() { return kTeams == 1 ? 0 : threadIdx.x / kTeamThreads; }
  static RP_DEVICE int first_row(int tile) { return 16 * (wave() * kTiles + tile); }
  static RP_DEVICE int chunk(int step, int piece) { return step * kStepChunks + Unit::chunk(lane(), piece); }
  static RP_DEVICE float minus_infinity() { return bit_cast<float>(0xff800000u); }
  // While every key so far is masked, weigh them all zero; a later one may not be.
  static RP_DEVICE float shift_for(float top) { return top == minus_infinity() ? 0 : top; }

  static RP_DEVICE float normalised(float sum, float total) {
    return kZeroEmptyRows && !(total > 0) ? 0 : sum * inverse(total);
  }

  static RP_DEVICE void sync_team() {
    if constexpr (kIsAlone) {
      sync_lanes();
    } else {
      __syncthreads();
    }
  }

  template <int N>
  static RP_DEVICE float highest(const float* x) {
    if constexpr (N == 1) {
      return *x;
    } else {
      return ::fmaxf(highest<N / 2>(x), highest<N - N / 2>(x + N / 2));
    }
  }

  template <int N, class Stored>
  static RP_DEVICE void read(float (&lanes)[N], const Stored* from) {
    if constexpr (N == 1) {
      lanes[0] = widen(*from);
    } else {
      const auto packed = load<N>(from);
      RP_EACH (l, N) lanes[l] = packed[l];
    }
  }

  template <class K, class V>
  RP_DEVICE void fetch(const K& k, const V& v, int first) {
    if constexpr (kIsAlone) {
      RP_EACH (n, 2 * kGroups) {
        RP_EACH (p, kPieces) {
          const int key = first + n / 2 * kKeyGroup + Tiles::key_at(n % 2 * 16 + Unit::b_row(lane(), p));
          RP_EACH (s, kSteps) own_keys_[n][s][p] = k(key, chunk(s, p));
        }
      }
    } else {
      keys_.fetch(k, first);
    }
    values_.fetch(v, first);
  }

  RP_DEVICE void fill(Stage& stage) {
    // One more than the highest exponent carries into the sign.
    const unsigned exponents = narrow<T>(minus_infinity()).bits % 0x8000u * 0x10001u;
    unsigned carries = 0;
    const auto check = [&](const Run& run) RP_INLINE {
      RP_EACH (w, 4) carries |= (run.words[w] & exponents) + (0x80008000u - exponents);
    };
    if constexpr (!kIsAlone) {
      keys_.each([&](const Run& run, unsigned place, unsigned part) RP_INLINE {
        store(&stage.keys[part / kStepChunks][place][part % kStepChunks * kRun], run);
        check(run);
      });
    }
    values_.each([&](const Run& run, unsigned place, int part) RP_INLINE {
      stage.values[place / kKeyGroup].put(place % kKeyGroup, part, run);
      check(run);
    });
    if constexpr (kSkips) {
      const bool is_finite = in_all_lanes((carries & 0x80008000u) == 0);
      if (lane() == 0) stage.is_finite[wave()] = is_finite;
    }
  }

  template <class Map>
  static RP_DEVICE void apply(const Map& logits, int first, int tile, int query, int group, int run, float (&x)[kRun]) {
    logits(first_row(tile) + Tiles::query(lane(), query), (first + group * kKeyGroup) / kRun + Tiles::run(lane(), run),
           x);
  }

  /// Whether the mask hides all of a turn's keys from this wave. A hidden key or value that is not finite may still
  /// give NaN.
  template <class Map>
  static RP_DEVICE bool adds_nothing(const Stage& stage, const Map& logits, int first) {
    const auto hides = [&](int tile, int query, int group, int run, int lanes) RP_INLINE {
      float x[kRun] = {};
      apply(logits, first, tile, query, group, run, x);
      bool all = true;
      RP_EACH (l, kRun) all &= l >= lanes || x[l] == minus_infinity();
      return all;
    };
    // A few keys settle most turns that are not hidden.
    if (!in_all_lanes(hides(kTiles - 1, kQueries - 1, 0, 0, 1))) return false;
    bool all = stage.is_finite[lane() % kWaves];
    RP_EACH (t, kTiles)
      RP_EACH (i, kQueries)
        RP_EACH (g, kGroups)
          RP_EACH (r, kRuns) all &= hides(t, i, g, r, kRun);
    return in_all_lanes(all);
  }

  template <class Map>
  RP_DEVICE void score(Logits& x, const Stage& stage, const Map& logits, int first) const {
    RP_EACH (g, kGroups) {
      Sums scores[kTiles][2] = {};
      RP_EACH (s, kSteps) {
        RP_EACH (n, 2) {
          Operand keys;
          RP_EACH (p, kPieces) {
            if constexpr (kIsAlone) {
              keys[p] = own_keys_[2 * g + n][s][p];
            } else {
              keys[p] = load<kRun>(&stage.keys[s][16 * (2 * g + n) + Unit::b_row(lane(), p)][chunk(0, p) * kRun]);
            }
          }
          RP_EACH (t, kTiles) Tiles::multiply(scores[t][n], queries_[t][s], keys);
        }
      }
      RP_EACH (t, kTiles) {
        RP_EACH (i, kQueries) {
          RP_EACH (r, kRuns) {
            RP_EACH (l, kRun) x[t][i][g][r][l] = Tiles::score(scores[t], i, r, l);
            apply(logits, first, t, i, g, r, x[t][i][g][r]);
          }
        }
      }
    }
    if (count_ % (kTeams * kKeys) == 0 || first + kKeys <= count_) return;
    RP_EACH (g, kGroups) {
      RP_EACH (r, kRuns) {
        const int left = count_ - first - g * kKeyGroup - Tiles::run(lane(), r) * kRun;
        RP_EACH (t, kTiles)
          RP_EACH (i, kQueries)
            RP_EACH (l, kRun) x[t][i][g][r][l] = l < left ? x[t][i][g][r][l] : minus_infinity();
      }
    }
  }

  /// Moves each query's top to its highest logit so far. `shifts` is still to be added to the weights' exponents.
  RP_DEVICE void raise_tops(Logits& x, const PerQuery& highs, PerQuery& shifts, bool has_turns) {
    RP_EACH (t, kTiles) {
      float rescale[kQueries];
      RP_EACH (i, kQueries) {
        const float top =
            Tiles::across_keys(::fmaxf(top_[t][i], highs[t][i]), [](float a, float b) { return ::fmaxf(a, b); });
        rescale[i] = has_turns ? weight_of(top_[t][i] - shift_for(top)) : 0;
        top_[t][i] = top;
        total_[t][i] *= rescale[i];
        shifts[t][i] = kWeightExponent<T>;
        RP_EACH (g, kGroups)
          RP_EACH (r, kRuns)
            RP_EACH (l, kRun) x[t][i][g][r][l] -= shift_for(top);
      }
      RP_EACH (c, kColumns / 16)
        RP_EACH (i, Unit::kSums) sums_[t][c][i] *= rescale[Tiles::query_of_sum(i)];
    }
  }

  RP_DEVICE void weigh(Logits& x, const Stage& stage, bool has_turns) {
    // Most turns keep the tops: weights may rise to exp(kSlack). A small top can also be scaled before it is
    // subtracted.
    constexpr float kSlack = 4, kSmall = 512;
    static_assert(kSlack * kLog2E + kWeightExponent<T> < 15.9f, "the largest weight must fit a float16");
    PerQuery highs;
    PerQuery shifts;
    bool keeps_tops = true;
    RP_EACH (t, kTiles) {
      RP_EACH (i, kQueries) {
        RP_LANES(float, runs, kGroups* kRuns, highest<kRun>(x[t][i][l / kRuns][l % kRuns]));
        highs[t][i] = highest<kGroups * kRuns>(runs);
        shifts[t][i] = fma(top_[t][i], -kLog2E, kWeightExponent<T>);
        keeps_tops &= highs[t][i] <= top_[t][i] + kSlack && abs(top_[t][i]) < kSmall;
      }
    }
    if (!has_turns || !in_all_lanes(keeps_tops)) raise_tops(x, highs, shifts, has_turns);
    RP_EACH (g, kGroups) {
      Operand weights[kTiles];
      RP_EACH (t, kTiles) {
        Run runs[kQueries][kRuns];
        RP_EACH (i, kQueries) {
          RP_EACH (r, kRuns) {
            RP_LANES(float, powers, kRun, power_of_two(fma(x[t][i][g][r][l], kLog2E, shifts[t][i])));
            total_[t][i] += fold<kRun>(powers, [](float a, float b) { return a + b; });
            runs[i][r] = pack<T>(powers);
          }
        }
        Tiles::as_operand(weights[t], runs);
      }
      RP_EACH (c, kColumns / 16) {
        Operand values;
        stage.values[g].get(values, c);
        RP_EACH (t, kTiles) Tiles::multiply(sums_[t][c], weights[t], values);
      }
    }
  }

  template <class Stored>
  static RP_DEVICE void write(Stored* to, float first, float second) {
    if constexpr (Tiles::kPairsColumns) {
      const float pair[2] = {first, second};
      store(to, pack<Stored>(pair));
    } else {
      to[0] = narrow<Stored>(first);
      to[2] = narrow<Stored>(second);
    }
  }

  RP_DEVICE void publish() {
    Team& mine = shared_.teams[team()];
    RP_EACH (t, kTiles) {
      RP_LANES(float, totals, kQueries, Tiles::across_keys(total_[t][l], [](float a, float b) { return a + b; }));
      RP_LANES(int, rows, kQueries, first_row(t) + Tiles::query(lane(), l));
      RP_EACH (c, kColumns / 16) {
        RP_EACH (pair, Unit::kSums / 2) {
          const int i = Tiles::query_of_sum(2 * pair);
          const int column = 16 * c + Tiles::column_of_sum(lane(), 2 * pair);
          const float first = sums_[t][c][2 * pair];
          const float second = sums_[t][c][2 * pair + 1];
          if constexpr (kTeams == 1) {
            write(&mine.results[rows[i]][column], normalised(first, totals[i]), normalised(second, totals[i]));
          } else {
            write(&mine.share.sums[rows[i]][column], first, second);
          }
        }
      }
      if constexpr (kTeams > 1) {
        RP_EACH (i, kQueries)
          if (Tiles::run(lane(), 0) == 0) mine.share.top_and_total[rows[i]] = {{top_[t][i], totals[i]}};
      }
    }
  }

  Shared& shared_;
  int count_;
  Operand queries_[kTiles][kSteps];
  Operand own_keys_[kIsAlone ? 2 * kGroups : 1][kIsAlone ? kSteps : 1];
  Transit<kSteps * kStepChunks> keys_;
  Transit<kColumns / kRun> values_;
  Sums sums_[kTiles][kColumns / 16] = {};
  PerQuery top_;
  PerQuery total_ = {};  ///< Of this lane's keys.
};

}  // namespace rp
