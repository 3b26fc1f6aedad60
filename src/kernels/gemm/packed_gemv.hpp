#pragma once

#include "kernels/core/reduce.hpp"

namespace rp {

/// NVIDIA's compiler makes two instructions of this when two operands are literals.
RP_DEVICE unsigned and_or(unsigned x, unsigned mask, unsigned bits) {
#if defined(__CUDA_ARCH__)
  unsigned result;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(result) : "r"(x), "r"(mask), "r"(bits));
  return result;
#else
  return (x & mask) | bits;
#endif
}

/// A few rows times a packed matrix, where reading the weights is the cost to reach. A team of kTeam neighbouring
/// threads takes kColumns columns. In a round, each thread has kDepth words of each column in flight, while the block
/// puts the matching part of the rows into shared memory.
template <class Index, int kBits, int kRows, int kThreads, int kTeam, int kColumns, int kDepth>
class PackedProduct {
 public:
  RP_DEVICE PackedProduct(Index length, Index words, Index columns)
      : length_{length},
        words_{words},
        columns_{columns},
        batch_{static_cast<Index>(blockIdx.x) / blocks_across()},
        first_{static_cast<Index>(blockIdx.x) % blocks_across() * kBlockColumns +
               static_cast<Index>(threadIdx.x / kTeam * kColumns)} {}

  /// Separate from run(), so that weights can load while the kernel before is still running. Past the last column or
  /// word, a thread repeats it: the result is not stored, or the rows are zero there.
  template <class Words, class Matrices>
  RP_DEVICE void preload(const Words& words, const Matrices& matrices) {
    const Index base = static_cast<Index>(matrices(batch_)) * columns_;
    RP_EACH (c, kColumns) column_[c] = base + min<Index>(first_ + c, columns_ - 1);
    fetch(words, 0);
  }

  template <class T, class Rows, class Words, class Scales, class Zeros, class Biases>
  RP_DEVICE void run(T* out, const Rows& rows, const Words& words, const Scales& scales, const Zeros& zeros,
                     const Biases& biases) {
    RP_LANES(float, bias, kColumns, biases(column_[l]));
    float sums[kRows][kColumns] = {};
    for (Index start = 0; start < words_; start += kDepth * kTeam) {
      if (start > 0) fetch(words, start);
      RP_EACH (d, kDepth)
        RP_EACH (c, kColumns) {
          held_[d][c].scale = scales(column_[c], word_at(start, d));
          held_[d][c].zero = zeros(column_[c], word_at(start, d));
        }
      if (start > 0) __syncthreads();
      stage(rows, start * kPerWord);
      __syncthreads();
      RP_EACH (d, kDepth) add(sums, held_[d], d);
    }
    RP_EACH (m, kRows)
      RP_EACH (c, kColumns) {
        const float total = across<kTeam>(sums[m][c], [](float a, float b) { return a + b; });
        if (member() == 0 && first_ + c < columns_) {
          out[(batch_ * kRows + m) * columns_ + first_ + c] = narrow<T>(total + bias[c]);
        }
      }
  }

 private:
  static constexpr int kPerWord = 64 / kBits;
  static constexpr int kSpan = kDepth * kTeam * kPerWord;
  static constexpr int kBlockColumns = kThreads / kTeam * kColumns;

  struct Word {
    UInt64 codes;
    float scale;
    float zero;
  };

  /// A team reads neighbouring fours. The spare ones put the fours of one word in different banks.
  struct alignas(16) Staged {
    float fours[kRows][kDepth][kPerWord / 4][kTeam + 2][4];
  };

  static RP_DEVICE int member() { return threadIdx.x % kTeam; }
  RP_DEVICE Index blocks_across() const { return (columns_ + kBlockColumns - 1) / kBlockColumns; }

  RP_DEVICE Index word_at(Index start, int d) const { return min<Index>(start + d * kTeam + member(), words_ - 1); }

  template <class Words>
  RP_DEVICE void fetch(const Words& words, Index start) {
    RP_EACH (d, kDepth)
      RP_EACH (c, kColumns) held_[d][c].codes = words(column_[c], word_at(start, d));
  }

  template <class Rows>
  RP_DEVICE void stage(const Rows& rows, Index first) const {
    RP_EACH (m, kRows)
      RP_EACH (turn, (kSpan + kThreads - 1) / kThreads) {
        const int i = turn * kThreads + threadIdx.x;
        const int word = i / kPerWord;
        const float x = rows(batch_ * kRows + m, min<Index>(first + i, length_ - 1));
        if (kSpan % kThreads == 0 || i < kSpan) {
          shared<Staged>().fours[m][word / kTeam][i % kPerWord / 4][word % kTeam][i % 4] = first + i < length_ ? x : 0;
        }
      }
  }

  /// Number `i` of a word, less its zero point. Left where it lies among 16 bits, and under the exponent that makes its
  /// lowest bit worth 1, it is a float already: that spares a shift and a conversion.
  static RP_DEVICE float centred(const Word& word, int i) {
    const int place = i * kBits % 16;
    const unsigned exponent = static_cast<unsigned>(127 + 23 - place) << 23;
    const auto piece = static_cast<unsigned>(word.codes >> (i * kBits - place));
    return bit_cast<float>(and_or(piece, ((1u << kBits) - 1) << place, exponent)) -
           (bit_cast<float>(exponent) + word.zero);
  }

  static RP_DEVICE void add(float (&sums)[kRows][kColumns], const Word (&words)[kColumns], int d) {
    float parts[kRows][kColumns] = {};
    RP_EACH (four, kPerWord / 4)
      RP_EACH (m, kRows) {
        const Pack<float, 4> x = load<4>(shared<Staged>().fours[m][d][four][member()]);
        RP_EACH (l, 4)
          RP_EACH (c, kColumns) parts[m][c] = fma(x[l], centred(words[c], 4 * four + l), parts[m][c]);
      }
    RP_EACH (m, kRows)
      RP_EACH (c, kColumns) sums[m][c] = fma(parts[m][c], words[c].scale, sums[m][c]);
  }

  Index length_;
  Index words_;
  Index columns_;
  Index batch_;
  Index first_;                  ///< This team's first column.
  Index column_[kColumns] = {};  ///< Counted through all the matrices.
  Word held_[kDepth][kColumns] = {};
};

}  // namespace rp
