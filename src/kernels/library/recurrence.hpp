#pragma once

#include "kernels/core/quick.hpp"
#include "kernels/library/all_gather.hpp"

// RNN, GRU and LSTM. One block, or one cluster of blocks, takes a sequence through all its steps. The weights stay in
// registers and shared memory as far as they fit.
namespace rp {

// src/ir/library/recurrence.hpp has the same two lists.
enum class CellKind { rnn, gru, gru_linear_first, lstm, lstm_coupled };

/// As accurate as sigmoid(). A division has a branch for extreme operands, which keeps a cell's gates from overlapping.
/// This divisor is from 1 to 2, so one Newton step is enough.
RP_DEVICE float branchless_sigmoid(float x) {
  const float small = Decay{abs(x)}.times(1);
  const float dividend = x < 0 ? small : x == x ? 1 : x, divisor = 1 + small, reciprocal = inverse(divisor);
  const float quotient = dividend * reciprocal;
  return fma(fma(-divisor, quotient, dividend), reciprocal, quotient);
}

struct Activation {
  enum Kind {
    kSigmoid,
    kTanh,
    kRelu,
    kSoftsign,
    kSoftplus,
    kLeakyRelu,
    kThresholdedRelu,
    kElu,
    kAffine,
    kScaledTanh,
    kHardSigmoid,
  };

  int kind;
  float alpha;
  float beta;

  template <bool kQuick, class T>
  RP_DEVICE T at(T x) const {
    if constexpr (kQuick) {
      if (kind == kSigmoid) return quick_sigmoid(x);
      if (kind == kTanh) return quick_tanh(x);
    } else if constexpr (sizeof(T) == sizeof(float)) {
      if (kind == kSigmoid) return branchless_sigmoid(x);
    }
    switch (kind) {
      case kSigmoid: return sigmoid(x);
      case kTanh: return tanh(x);
      case kRelu: return max<T>(x, 0);
      case kSoftsign: return x / (1 + abs(x));
      case kSoftplus: return max<T>(x, 0) + log1p(exp(-abs(x)));
      case kLeakyRelu: return x < 0 ? alpha * x : x;
      case kThresholdedRelu: return x > alpha ? x : 0;
      case kElu: return x < 0 ? alpha * expm1(x) : x;
      case kAffine: return alpha * x + beta;
      case kScaledTanh: return alpha * tanh(beta * x);
      default: return min<T>(max<T>(alpha * x + beta, 0), 1);
    }
  }
};

template <bool kClips, bool kQuick>
struct CellFunctions {
  float clip;
  Activation of[3];

  template <class T>
  RP_DEVICE T unclipped(int function, T x) const {
    return of[function].template at<kQuick>(x);
  }
  template <class T>
  RP_DEVICE T gate(int function, T sum) const {
    return unclipped(function, kClips ? min<T>(max<T>(sum, -clip), clip) : sum);
  }
};

/// A vector times kColumns of the block's columns of the weights, from column kFirst on.
///
/// K is split into kParts parts of kDepth rows, and kAcross threads split each part's columns. The first kHeld rows of
/// a part stay in registers and the next kCached in shared memory. The rest are read in each step. These three numbers
/// are multiples of 4. Of the rows that are not held, kOverlap times 4 are loaded at once.
template <class Config, int kFirst, int kColumns>
class CellMatmul {
  using T = typename Config::Element;
  using Weight = typename Config::Weight;
  using Held = typename Config::Held;  ///< T, or else Weight, of which twice as many fit but each needs converting.
  static constexpr int kAcross = Config::kAcross, kParts = Config::kParts, kThreads = Config::kThreads;
  static constexpr int kDepth = Config::kDepth, kHeld = Config::kHeld, kCached = Config::kCached;
  static constexpr int kOverlap = Config::kOverlap;
  static constexpr int kLanes = (kColumns + kAcross - 1) / kAcross;

 public:
  using Cached = Pack<Weight, 4>;
  static constexpr int kCacheSize = kCached / 4 * kLanes * kThreads;

  /// The cached weights begin `first_cached` packs into the dynamic shared memory.
  RP_DEVICE explicit CellMatmul(int first_cached) : first_cached_{first_cached} {}

  template <class Weights>
  RP_DEVICE void preload(const Weights& weights) {
    RP_OVERLAP for (int run = 0; run < kCached / 4; ++run) RP_EACH (l, kLanes) cached(run, l) =
        four_rows<Weight>(weights, kHeld + 4 * run, l);
    RP_EACH (run, kHeld / 4)
      RP_EACH (l, kLanes) held_[run][l] = four_rows<Held>(weights, 4 * run, l);
  }

  /// Leaves each part's result in its row of `sums`. `vector` has zeros after its end.
  template <class Weights, int kStride>
  RP_DEVICE void multiply(const Weights& weights, const T* vector, T (*sums)[kStride]) {
    if (kAcross * kParts < kThreads && threadIdx.x >= kAcross * kParts) return;
    vector += part() * kDepth;
    RP_LANES(T, own, kLanes, T{});
    const auto add = [&](int first, const auto& rows_of) RP_INLINE {
      const auto x = load<4>(vector + first);
      RP_EACH (l, kLanes) {
        const auto rows = rows_of(l);
        RP_EACH (k, 4) own[l] = fma(x[k], rows[k], own[l]);
      }
    };
    RP_EACH (run, kHeld / 4) add(4 * run, [&](int l) RP_INLINE { return still_packed(held_[run][l]); });
    RP_OVERLAP_BY(kOverlap)
    for (int run = 0; run < kCached / 4; ++run) add(kHeld + 4 * run, [&](int l) RP_INLINE { return cached(run, l); });
    RP_OVERLAP_BY(kOverlap)
    for (int first = kHeld + kCached; first < kDepth; first += 4)
      add(first, [&](int l) RP_INLINE { return four_rows<T>(weights, first, l); });
    RP_EACH (l, kLanes) {
      if (has_column(l)) sums[part()][kFirst + column(l)] = own[l];
    }
  }

 private:
  // Spare threads repeat another thread's part, so that the weights that they preload are in range.
  static RP_DEVICE int part() { return threadIdx.x / kAcross % kParts; }
  static RP_DEVICE int column(int lane) { return lane * kAcross + threadIdx.x % kAcross; }
  static RP_DEVICE bool has_column(int lane) { return kColumns % kAcross == 0 || column(lane) < kColumns; }

  template <class Weights>
  static RP_DEVICE T weight(const Weights& weights, int k, int lane) {
    const int row = part() * kDepth + k;
    const bool has_row = kParts * kDepth == Config::kWidth || row < Config::kWidth;
    return has_row && has_column(lane) ? weights(row, kFirst + column(lane)) : T{};
  }

  template <class Stored, class Weights>
  static RP_DEVICE Pack<Stored, 4> four_rows(const Weights& weights, int first, int lane) {
    T rows[4];
    RP_EACH (k, 4) rows[k] = weight(weights, first + k, lane);
    return pack<Stored>(rows);
  }

  /// Keeps the compiler from converting all held weights ahead of the steps, and then spilling them.
  static RP_DEVICE const Pack<Held, 4>& still_packed(Pack<Held, 4>& rows) {
#if defined(__CUDA_ARCH__)
    if constexpr (sizeof(Held) < sizeof(T)) asm volatile("" : "+r"(rows.words[0]), "+r"(rows.words[1]));
#endif
    return rows;
  }

  RP_DEVICE Cached& cached(int run, int lane) const {
    return (&dynamic_shared<Cached>())[first_cached_ + (run * kLanes + lane) * kThreads + threadIdx.x];
  }

  int first_cached_;
  Pack<Held, 4> held_[kHeld > 0 ? kHeld / 4 : 1][kLanes];
};

/// The clusters are numbered as the rows of the result: by direction, then by sequence. Each of a cluster's kBlocks
/// blocks computes all the gates of kOwn hidden units.
template <class Config>
class Recurrence {
  using T = typename Config::Element;
  static constexpr auto kKind = static_cast<CellKind>(Config::kCell);
  static constexpr int kWidth = Config::kWidth, kDirections = Config::kDirections, kThreads = Config::kThreads;
  static constexpr int kBlocks = Config::kBlocks, kOwn = Config::kOwn, kParts = Config::kParts;
  static constexpr bool kIsLstm = kKind == CellKind::lstm || kKind == CellKind::lstm_coupled;
  static constexpr int kGates = kIsLstm ? 4 : kKind == CellKind::rnn ? 1 : 3;
  /// A plain GRU multiplies again after its reset gate.
  static constexpr bool kTwice = kKind == CellKind::gru;
  static constexpr int kUnits = (kOwn + kThreads - 1) / kThreads;
  static constexpr int kRows = kParts * Config::kDepth;
  using Hidden = AllGather<T, kBlocks, kOwn, (kRows > kBlocks * kOwn ? kRows : kBlocks * kOwn), kThreads>;
  using FirstMatmul = CellMatmul<Config, 0, (kTwice ? 2 : kGates) * kOwn>;

 public:
  struct Shared {
    typename Hidden::Shared hidden;
    T sums[kParts][kGates * kOwn];
  };

  RP_DEVICE Recurrence(Shared& shared, unsigned batch)
      : shared_{shared},
        hidden_{shared.hidden},
        direction_(kDirections > 1 && blockIdx.x / kBlocks >= batch),
        batch_{batch} {}

  RP_DEVICE int direction() const { return direction_; }

  /// Separate from run(), so that weights can load while the previous kernel is still running.
  template <class Weights>
  RP_DEVICE void preload(const Weights& weights) {
    first_.preload(own_part(weights));
    if constexpr (kTwice) second_.preload(own_part(weights));
  }

  template <class Index, class Functions, class Inputs, class Weights, class Extras, class Lengths, class States>
  RP_DEVICE void run(T* out, Index steps, bool reverse, const Functions& functions, const Inputs& inputs,
                     const Weights& weights, const Extras& extras, const Lengths& lengths, const States& states) {
    const Index batch = batch_;
    const Index cluster = blockIdx.x / kBlocks;
    const Index sequence = cluster - direction_ * batch;
    const auto length = static_cast<Index>(lengths(sequence));
    const auto time_of = [&](Index step) RP_INLINE { return reverse || direction_ == 1 ? length - 1 - step : step; };
    const auto result = [&](Index time, int unit) RP_INLINE {
      return out + ((time * kDirections * batch + cluster) * kWidth + first_unit() + unit);
    };
    const auto fetch = [&](HiddenUnit& own, int unit, Index step) RP_INLINE {
      if (step >= length) return;
      const Index row = (time_of(step) * batch + sequence) * kDirections + direction_;
      RP_EACH (gate, kGates) own.coming[gate] = inputs(row, gate * kWidth + first_unit() + unit);
    };

    for_units([&](HiddenUnit& own, int unit) RP_INLINE {
      fetch(own, unit, 0);
      RP_EACH (i, 3) own.extras[i] = extras(direction_ * 3 + i, first_unit() + unit);
      if constexpr (kIsLstm) own.memory = states(kDirections * batch + cluster, first_unit() + unit);
      hidden_.put(unit, own.hidden = states(cluster, first_unit() + unit));
    });
    for (Index step = 0; step < length; ++step) {
      hidden_.send();
      // Inputs are prefetched one step ahead, since a small cell's step is shorter than the memory latency.
      for_units([&](HiddenUnit& own, int unit) RP_INLINE {
        RP_EACH (gate, kGates) own.input[gate] = own.coming[gate];
        fetch(own, unit, step + 1);
      });
      multiply(first_, weights);
      if constexpr (kTwice) {
        for_units([&](HiddenUnit& own, int unit)
                      RP_INLINE { hidden_.put(unit, functions.gate(0, sum(own, unit, 1)) * own.hidden); });
        hidden_.send();
        multiply(second_, weights);
      }
      for_units([&](HiddenUnit& own, int unit) RP_INLINE {
        hidden_.put(unit, own.hidden = advance(own, unit, functions));
        *result(time_of(step), unit) = own.hidden;
      });
    }
    for_units([&](HiddenUnit& own, int unit) RP_INLINE {
      for (Index time = length; time < steps; ++time) *result(time, unit) = 0;
      *result(steps, unit) = length > 0 ? own.hidden : 0;
      if constexpr (kIsLstm) *result(steps + 1, unit) = length > 0 ? own.memory : 0;
    });
  }

 private:
  struct HiddenUnit {
    T hidden;
    T memory;
    T extras[3];
    T input[kGates];
    T coming[kGates];
  };

  // Elsewhere in this class, a unit's number counts from the block's first.
  static RP_DEVICE int first_unit() { return blockIdx.x % kBlocks * kOwn; }
  static RP_DEVICE bool has_unit(int unit) { return kBlocks * kOwn == kWidth || first_unit() + unit < kWidth; }

  /// The weights of the block's direction and units.
  template <class Weights>
  RP_DEVICE auto own_part(const Weights& weights) const {
    return [&weights, first = direction_ * kWidth](int row, int column) RP_INLINE -> T {
      if constexpr (kBlocks == 1) return weights(first + row, column);
      const int gate = static_cast<unsigned>(column) / kOwn, unit = static_cast<unsigned>(column) % kOwn;
      return has_unit(unit) ? weights(first + row, gate * kWidth + first_unit() + unit) : T{};
    };
  }

  template <class Body>
  RP_DEVICE void for_units(const Body& body) {
    RP_EACH (i, kUnits) {
      // An unsigned sum could wrap, and GCC makes a path for that whose address the linker cannot encode.
      const int unit = i * kThreads + static_cast<int>(threadIdx.x);
      if (unit < kOwn && has_unit(unit)) body(units_[i], unit);
    }
  }

  template <class Product, class Weights>
  RP_DEVICE void multiply(Product& product, const Weights& weights) {
    product.multiply(own_part(weights), hidden_.receive(), shared_.sums);
    __syncthreads();
  }

  RP_DEVICE T recurred(int unit, int gate) const {
    T total = shared_.sums[0][gate * kOwn + unit];
    RP_EACH (part, kParts - 1) total += shared_.sums[part + 1][gate * kOwn + unit];
    return total;
  }
  RP_DEVICE T sum(const HiddenUnit& own, int unit, int gate) const { return recurred(unit, gate) + own.input[gate]; }

  /// Gives the hidden unit's next output.
  template <class Functions>
  RP_DEVICE T advance(HiddenUnit& own, int unit, const Functions& functions) const {
    if constexpr (kKind == CellKind::rnn) {
      return functions.gate(0, sum(own, unit, 0));
    } else if constexpr (kIsLstm) {
      const auto opened = [&](int gate) RP_INLINE {
        return functions.gate(0, fma(own.extras[gate], own.memory, sum(own, unit, gate)));
      };
      const T admit = opened(0);
      const T keep = kKind == CellKind::lstm ? opened(2) : 1 - admit;
      own.memory = fma(keep, own.memory, admit * functions.gate(1, sum(own, unit, 3)));
      return opened(1) * functions.unclipped(2, own.memory);
    } else {
      const T update = functions.gate(0, sum(own, unit, 0));
      T recalled = recurred(unit, 2);
      if constexpr (!kTwice) recalled = functions.gate(0, sum(own, unit, 1)) * (recalled + own.extras[0]);
      return fma(1 - update, functions.gate(1, recalled + own.input[2]), update * own.hidden);
    }
  }

  Shared& shared_;
  Hidden hidden_;
  int direction_;
  unsigned batch_;
  FirstMatmul first_{0};
  CellMatmul<Config, 2 * kOwn, kOwn> second_{FirstMatmul::kCacheSize};
  HiddenUnit units_[kUnits] = {};
};

}  // namespace rp
