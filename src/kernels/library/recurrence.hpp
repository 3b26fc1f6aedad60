#pragma once

#include "kernels/core/activations.hpp"
#include "kernels/core/scalar.hpp"

// RNN, GRU and LSTM. One block takes a sequence through all its steps, with the weights in registers as far as they
// fit.
namespace rp {

// src/ir/library/recurrence.hpp has the same two lists.
enum class CellKind { rnn, gru, gru_linear_first, lstm, lstm_coupled };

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

  template <class T>
  RP_DEVICE T operator()(T x) const {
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

template <bool kClips>
struct CellFunctions {
  float clip;
  Activation of[3];

  template <class T>
  RP_DEVICE T gate(int function, T sum) const {
    return of[function](kClips ? min<T>(max<T>(sum, -clip), clip) : sum);
  }
};

/// How a block's threads share a matmul with the recurrence weights. K is split into kParts parts of kDepth rows, and
/// kAcross threads split each part's columns. The first kHeld rows of a part stay in registers. kDepth and kHeld are
/// multiples of 4.
template <class Config>
struct CellLayout {
  static constexpr int kAcross = Config::kAcross, kParts = Config::kParts;
  static constexpr int kDepth = Config::kDepth, kHeld = Config::kHeld;
};

/// A vector of kRows times kColumns columns of the weights, from column kFirst on.
template <class T, class Layout, int kRows, int kFirst, int kColumns>
class CellMatmul {
 public:
  template <class Weights>
  RP_DEVICE void preload(const Weights& weights) {
    RP_EACH (k, Layout::kHeld)
      RP_EACH (l, kLanes) held_[k][l] = weight(weights, k, l);
  }

  /// Leaves each part's result in its row of `sums`. `vector` has zeros after its end.
  template <class Weights, int kStride>
  RP_DEVICE void multiply(const Weights& weights, const T* vector, T (*sums)[kStride]) const {
    if (threadIdx.x >= Layout::kAcross * Layout::kParts) return;
    vector += part() * Layout::kDepth;
    RP_LANES(T, own, kLanes, T{});
    RP_EACH (run, Layout::kHeld / 4) {
      const auto x = load<4>(vector + 4 * run);
      RP_EACH (k, 4)
        RP_EACH (l, kLanes) own[l] = fma(x[k], held_[4 * run + k][l], own[l]);
    }
    RP_OVERLAP for (int first = Layout::kHeld; first < Layout::kDepth; first += 4) {
      const auto x = load<4>(vector + first);
      RP_EACH (k, 4)
        RP_EACH (l, kLanes) own[l] = fma(x[k], weight(weights, first + k, l), own[l]);
    }
    RP_EACH (l, kLanes) {
      if (has_column(l)) sums[part()][kFirst + column(l)] = own[l];
    }
  }

 private:
  static constexpr int kLanes = (kColumns + Layout::kAcross - 1) / Layout::kAcross;

  // Spare threads repeat another thread's part, so that the weights that they preload are in range.
  static RP_DEVICE int part() { return threadIdx.x / Layout::kAcross % Layout::kParts; }
  static RP_DEVICE int column(int lane) { return lane * Layout::kAcross + threadIdx.x % Layout::kAcross; }
  static RP_DEVICE bool has_column(int lane) { return kColumns % Layout::kAcross == 0 || column(lane) < kColumns; }

  template <class Weights>
  static RP_DEVICE T weight(const Weights& weights, int k, int lane) {
    const int row = part() * Layout::kDepth + k;
    const bool has_row = Layout::kParts * Layout::kDepth == kRows || row < kRows;
    return has_row && has_column(lane) ? weights(row, kFirst + column(lane)) : T{};
  }

  T held_[Layout::kHeld > 0 ? Layout::kHeld : 1][kLanes];
};

/// The blocks are numbered as the rows of the result: by direction, then by sequence.
template <class Config>
class Recurrence {
  using T = typename Config::Element;
  using Layout = CellLayout<Config>;
  static constexpr auto kKind = static_cast<CellKind>(Config::kCell);
  static constexpr int kWidth = Config::kWidth, kDirections = Config::kDirections, kThreads = Config::kThreads;
  static constexpr bool kIsLstm = kKind == CellKind::lstm || kKind == CellKind::lstm_coupled;
  static constexpr int kGates = kIsLstm ? 4 : kKind == CellKind::rnn ? 1 : 3;
  /// A plain GRU multiplies again after its reset gate.
  static constexpr bool kTwice = kKind == CellKind::gru;
  static constexpr int kUnits = (kWidth + kThreads - 1) / kThreads;
  static constexpr int kPadded = Layout::kParts * Layout::kDepth;

 public:
  struct alignas(16) Shared {
    T hidden[kPadded];
    T after_reset[kPadded];
    T sums[Layout::kParts][kGates * kWidth];
  };

  RP_DEVICE Recurrence(Shared& shared, unsigned batch)
      : shared_{shared}, direction_(kDirections > 1 && blockIdx.x >= batch), batch_{batch} {}

  RP_DEVICE int direction() const { return direction_; }

  /// Separate from run(), so that weights can load while the previous kernel is still running.
  template <class Weights>
  RP_DEVICE void preload(const Weights& weights) {
    first_.preload(own_rows(weights));
    if constexpr (kTwice) second_.preload(own_rows(weights));
  }

  template <class Index, class Functions, class Inputs, class Weights, class Extras, class Lengths, class States>
  RP_DEVICE void run(T* out, Index steps, bool reverse, const Functions& functions, const Inputs& inputs,
                     const Weights& weights, const Extras& extras, const Lengths& lengths, const States& states) {
    const Index batch = batch_;
    const Index block = blockIdx.x;
    const Index sequence = block - direction_ * batch;
    const auto length = static_cast<Index>(lengths(sequence));
    const auto time_of = [&](Index step) RP_INLINE { return reverse || direction_ == 1 ? length - 1 - step : step; };
    const auto result = [&](Index time, int unit)
                            RP_INLINE { return out + ((time * kDirections * batch + block) * kWidth + unit); };
    const auto fetch = [&](HiddenUnit& own, int unit, Index step) RP_INLINE {
      if (step >= length) return;
      const Index row = (time_of(step) * batch + sequence) * kDirections + direction_;
      RP_EACH (gate, kGates) own.coming[gate] = inputs(row, gate * kWidth + unit);
    };

    for (int i = kWidth + threadIdx.x; i < kPadded; i += kThreads) shared_.hidden[i] = shared_.after_reset[i] = 0;
    for_units([&](HiddenUnit& own, int unit) RP_INLINE {
      fetch(own, unit, 0);
      RP_EACH (i, 3) own.extras[i] = extras(direction_ * 3 + i, unit);
      if constexpr (kIsLstm) own.memory = states(kDirections * batch + block, unit);
      shared_.hidden[unit] = own.hidden = states(block, unit);
    });
    for (Index step = 0; step < length; ++step) {
      // Inputs are prefetched one step ahead, since a small cell's step is shorter than the memory latency.
      for_units([&](HiddenUnit& own, int unit) RP_INLINE {
        RP_EACH (gate, kGates) own.input[gate] = own.coming[gate];
        fetch(own, unit, step + 1);
      });
      multiply(first_, weights, shared_.hidden);
      if constexpr (kTwice) {
        for_units([&](HiddenUnit& own, int unit)
                      RP_INLINE { shared_.after_reset[unit] = functions.gate(0, sum(own, unit, 1)) * own.hidden; });
        multiply(second_, weights, shared_.after_reset);
      }
      for_units([&](HiddenUnit& own, int unit) RP_INLINE {
        *result(time_of(step), unit) = shared_.hidden[unit] = own.hidden = advance(own, unit, functions);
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

  template <class Weights>
  RP_DEVICE auto own_rows(const Weights& weights) const {
    return [&weights, first = direction_ * kWidth](int row, int column)
               RP_INLINE { return weights(first + row, column); };
  }

  template <class Body>
  RP_DEVICE void for_units(const Body& body) {
    RP_EACH (i, kUnits) {
      const int unit = i * kThreads + threadIdx.x;
      if (unit < kWidth) body(units_[i], unit);
    }
  }

  template <class Product, class Weights>
  RP_DEVICE void multiply(const Product& product, const Weights& weights, const T* vector) {
    __syncthreads();
    product.multiply(own_rows(weights), vector, shared_.sums);
    __syncthreads();
  }

  RP_DEVICE T recurred(int unit, int gate) const {
    T total = shared_.sums[0][gate * kWidth + unit];
    RP_EACH (part, Layout::kParts - 1) total += shared_.sums[part + 1][gate * kWidth + unit];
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
      return opened(1) * functions.of[2](own.memory);
    } else {
      const T update = functions.gate(0, sum(own, unit, 0));
      T recalled = recurred(unit, 2);
      if constexpr (!kTwice) recalled = functions.gate(0, sum(own, unit, 1)) * (recalled + own.extras[0]);
      return fma(1 - update, functions.gate(1, recalled + own.input[2]), update * own.hidden);
    }
  }

  Shared& shared_;
  int direction_;
  unsigned batch_;
  CellMatmul<T, Layout, kWidth, 0, (kTwice ? 2 : kGates) * kWidth> first_;
  CellMatmul<T, Layout, kWidth, 2 * kWidth, kWidth> second_;
  HiddenUnit units_[kUnits] = {};
};

}  // namespace rp
