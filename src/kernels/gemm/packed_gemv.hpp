#pragma once

#include "kernels/core/reduce.hpp"

namespace rp {

/// (x & mask) | bits. NVIDIA's compiler would use two instructions when `mask` and `bits` are literals.
RP_DEVICE unsigned and_or(unsigned x, unsigned mask, unsigned bits) {
#if defined(__CUDA_ARCH__)
  unsigned result;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(result) : "r"(x), "r"(mask), "r"(bits));
  return result;
#else
  return (x & mask) | bits;
#endif
}

RP_DEVICE UInt64 load_word(const void* from) { return *static_cast<const UInt64*>(from); }

/// Code `i` of a word, less its zero point. Its bits are masked in place into a float's mantissa, with an exponent that
/// makes their lowest worth 1. That spares a shift and an integer-to-float conversion.
template <int kBits>
RP_DEVICE float centred(UInt64 codes, int i, float zero) {
  const int place = i * kBits % 16;
  const unsigned exponent = static_cast<unsigned>(127 + 23 - place) << 23;
  const auto piece = static_cast<unsigned>(codes >> (i * kBits - place));
  return bit_cast<float>(and_or(piece, ((1u << kBits) - 1) << place, exponent)) - (bit_cast<float>(exponent) + zero);
}

/// A GEMV of up to kRows rows with weights quantized to kBits bits, by FMAs. It is bound by reading the weights.
///
/// kSplitK neighbouring threads share kColumns columns, and split K. In each K iteration a thread has kPrefetch 64-bit
/// words of each column in flight, while the block copies the matching part of the rows to shared memory.
template <class Config>
class PackedGemv {
  using Index = typename Config::Position;
  static constexpr int kBits = Config::kBits, kRows = Config::kRows, kColumns = Config::kColumns;
  static constexpr int kThreads = Config::kThreads, kSplitK = Config::kSplitK, kPrefetch = Config::kPrefetch;

 public:
  RP_DEVICE PackedGemv(Index rows, Index length, Index words, Index columns)
      : rows_{rows},
        length_{length},
        words_{words},
        columns_{columns},
        batch_{static_cast<Index>(blockIdx.x) / blocks_across()},
        first_{static_cast<Index>(blockIdx.x) % blocks_across() * kBlockColumns +
               static_cast<Index>(threadIdx.x / kSplitK * kColumns)} {}

  /// Separate from run(), so that weights can load while the previous kernel is still running. Loads past the last
  /// column or word repeat the last. That is harmless: such a column is not stored, and such a word meets zeros.
  template <class Words, class Matrices>
  RP_DEVICE void preload(const Words& words, const Matrices& matrices) {
    const Index base = static_cast<Index>(matrices(batch_)) * columns_;
    RP_EACH (c, kColumns) column_[c] = base + min<Index>(first_ + c, columns_ - 1);
    fetch(words, 0);
  }

  /// Calls `epilogue(row, column, value)` once for each element of the result. Rows are counted through all batches.
  template <class Rows, class Words, class Scales, class Zeros, class Biases, class Epilogue>
  RP_DEVICE void run(const Rows& rows, const Words& words, const Scales& scales, const Zeros& zeros,
                     const Biases& biases, const Epilogue& epilogue) {
    RP_LANES(float, bias, kColumns, biases(column_[l]));
    float acc[kRows][kColumns] = {};
    for (Index start = 0; start < words_; start += kPrefetch * kSplitK) {
      if (start > 0) fetch(words, start);
      RP_EACH (d, kPrefetch)
        RP_EACH (c, kColumns) {
          held_[d][c].scale = scales(column_[c], word_at(start, d));
          held_[d][c].zero = zeros(column_[c], word_at(start, d));
        }
      if (start > 0) __syncthreads();
      copy_to_shared(rows, start * kPerWord);
      __syncthreads();
      RP_EACH (d, kPrefetch) add(acc, held_[d], d);
    }
    // The threads that split K all have the totals. Each takes a different one, so that the epilogue's loads overlap.
    constexpr int kResults = kRows * kColumns;
    float own[(kResults + kSplitK - 1) / kSplitK] = {};
    RP_EACH (i, kResults) {
      const float total = across<kSplitK>(acc[i / kColumns][i % kColumns], [](float a, float b) { return a + b; });
      if (member() == i % kSplitK) own[i / kSplitK] = total + bias[i % kColumns];
    }
    RP_EACH (pass, (kResults + kSplitK - 1) / kSplitK) {
      const int i = pass * kSplitK + member();
      const Index column = first_ + i % kColumns;
      if (i < rows_ * kColumns && column < columns_) epilogue(batch_ * rows_ + i / kColumns, column, own[pass]);
    }
  }

 private:
  static constexpr int kPerWord = 64 / kBits;
  static constexpr int kSpan = kPrefetch * kSplitK * kPerWord;
  static constexpr int kBlockColumns = kThreads / kSplitK * kColumns;

  struct Word {
    UInt64 codes;
    float scale;
    float zero;
  };

  /// Neighbouring threads read neighbouring vectors of four. The padding puts one word's vectors in different banks.
  struct alignas(16) SharedRows {
    float fours[kRows][kPrefetch][kPerWord / 4][kSplitK + 2][4];
  };

  static RP_DEVICE int member() { return threadIdx.x % kSplitK; }
  RP_DEVICE Index blocks_across() const { return (columns_ + kBlockColumns - 1) / kBlockColumns; }

  RP_DEVICE Index word_at(Index start, int d) const { return min<Index>(start + d * kSplitK + member(), words_ - 1); }

  template <class Words>
  RP_DEVICE void fetch(const Words& words, Index start) {
    RP_EACH (d, kPrefetch)
      RP_EACH (c, kColumns) held_[d][c].codes = words(column_[c], word_at(start, d));
  }

  /// Rows past the last repeat it, and their results are not stored.
  template <class Rows>
  RP_DEVICE void copy_to_shared(const Rows& rows, Index first) const {
    RP_EACH (m, kRows)
      RP_EACH (pass, (kSpan + kThreads - 1) / kThreads) {
        const int i = pass * kThreads + static_cast<int>(threadIdx.x);
        const int word = i / kPerWord;
        const float x = rows(batch_ * rows_ + min<Index>(m, rows_ - 1), min<Index>(first + i, length_ - 1));
        if (kSpan % kThreads == 0 || i < kSpan) {
          shared<SharedRows>().fours[m][word / kSplitK][i % kPerWord / 4][word % kSplitK][i % 4] =
              first + i < length_ ? x : 0;
        }
      }
  }

  static RP_DEVICE void add(float (&acc)[kRows][kColumns], const Word (&words)[kColumns], int d) {
    float parts[kRows][kColumns] = {};
    RP_EACH (four, kPerWord / 4)
      RP_EACH (m, kRows) {
        const Pack<float, 4> x = load<4>(shared<SharedRows>().fours[m][d][four][member()]);
        RP_EACH (l, 4)
          RP_EACH (c, kColumns)
            parts[m][c] = fma(x[l], centred<kBits>(words[c].codes, 4 * four + l, words[c].zero), parts[m][c]);
      }
    RP_EACH (m, kRows)
      RP_EACH (c, kColumns) acc[m][c] = fma(parts[m][c], words[c].scale, acc[m][c]);
  }

  Index rows_;
  Index length_;
  Index words_;
  Index columns_;
  Index batch_;
  Index first_;                  ///< This thread's first column.
  Index column_[kColumns] = {};  ///< Numbered across all the matrices.
  Word held_[kPrefetch][kColumns] = {};
};

}  // namespace rp
