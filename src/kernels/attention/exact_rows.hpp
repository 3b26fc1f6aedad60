#pragma once

#include "kernels/attention/softmax.hpp"

namespace rp {

/// With split operands, an infinity or a huge number makes NaN of its rows, whose totals then say so. This computes
/// each such row again in one thread, by FMAs, and leaves it as the result of split 0.
template <class Config, class Split, class Q, class K, class V, class Bias, class Map>
RP_DEVICE void mend_rows(Split* splits, const KeyBand<Config>& band, const Q& q, const K& k, const V& v,
                         const Bias& bias, const Map& logits) {
  if constexpr (kIsSplit<typename Config::Mma>) {
    using Softmax = OnlineSoftmax<Config>;
    constexpr int kKeySplits = Config::kKeySplits, kColumns = Config::kColumns;
    const int row = threadIdx.x;
    float probe = 0;
    RP_EACH (i, kKeySplits) probe += row < Softmax::kRows ? splits[i].results.top_and_total[row][1] : 0;
    if (probe != probe) {
      RP_ROLLED(i, kKeySplits) {
        RP_ROLLED(column, kColumns) splits[i].results.rows[row][column] = 0;
        splits[i].results.top_and_total[row] = {{minus_infinity(), 0}};
      }
      float* sums = splits[0].results.rows[row];
      float top = minus_infinity();
      float total = 0;
      RP_ROLLED(key, band.keys()) {
        if (band.misses(row, 1, key, 1)) continue;
        float score = 0;
        RP_ROLLED(chunk, Config::kSteps * kKeyGroup / kVector) score = exact_dot(score, q(row, chunk), k(key, chunk));
        RP_LANES(float, x, kVector, score);
        RP_LANES(float, sides, kVector, band.side(row, key, 0));
        logits(row, key / kVector, x, sides, bias(row, key / kVector));
        float logit = 0;
        RP_EACH (l, kVector) logit = l == key % kVector ? x[l] : logit;
        const float shift = shift_for(::fmaxf(top, logit));
        const float factor = quick_exp(top - shift);
        const float weight = quick_exp(logit - shift);
        top = ::fmaxf(top, logit);
        total = fma(total, factor, weight);
        if (total != total) break;
        RP_ROLLED(chunk, kColumns / kVector) {
          const auto values = v(key, chunk);
          RP_EACH (l, kVector) sums[chunk * kVector + l] = fma(weight, values[l], sums[chunk * kVector + l] * factor);
        }
      }
      splits[0].results.top_and_total[row] = {{top, total}};
      if constexpr (kKeySplits == 1) {
        RP_ROLLED(column, kColumns) sums[column] = Softmax::normalised(sums[column], total);
      }
    }
    __syncthreads();
  }
}

}  // namespace rp
