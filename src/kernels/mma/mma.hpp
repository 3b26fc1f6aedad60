#pragma once

#include "kernels/core/async.hpp"
#include "kernels/mma/split.hpp"

// An MMA type wraps one matrix multiply-accumulate instruction. With it, a wave adds a 16 x kStep tile of A, times the
// transpose of a 16 x kStep tile of B, to 16 x 16 accumulators, which are int for int8 operands and else float.
//
// The terms of a dot product may come in any order, as long as A and B agree. So each lane takes whole vectors of
// consecutive k, which are single loads from row-major data, whatever order the vendor documents.
//
// A lane's fragment of A has kPiecesA vectors. Piece p is vector number chunk(lane, p) of row a_row(lane, p), and
// likewise for B. Its accumulator i is at row acc_row(lane, i) and column acc_column(lane, i).
namespace rp {

/// Attention's weights are scaled by this power of two before they become operands of type T. Small ones would
/// otherwise be subnormal in float16, which has few bits there, and which gfx90a's MFMA flushes to zero.
template <class T>
constexpr float kWeightExponent = kIsSame<T, Half> ? 10 : 0;

/// The consecutive elements of an operand that a lane loads at once.
template <class T>
constexpr int kVectorOf = sizeof(T) == 1 ? 16 : kVector;

template <class T>
struct Summing {
  using Sum = float;
  static RP_DEVICE float add(float a, float b) { return a + b; }
  static RP_DEVICE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
};
/// Integer sums wrap around.
template <>
struct Summing<Int8> {
  using Sum = int;
  static RP_DEVICE int add(int a, int b) { return static_cast<int>(static_cast<unsigned>(a) + b); }
  static RP_DEVICE int multiply_add(int a, int b, int c) { return add(a * b, c); }
};
template <class T>
using SumOf = typename Summing<T>::Sum;

/// Whether the MMA splits its operands, with the duties that split.hpp lists.
template <class Mma>
constexpr bool kIsSplit = false;

/// The form of an MMA that reads from shared memory. Where a vector is 32 bytes, a lane then takes half of one at a
/// time, which saves registers and bank conflicts.
template <class Mma>
struct InSharedMemory {
  using Form = Mma;
};

/// Exact multiply-adds, for float32 and for devices without matrix cores.
template <class T>
struct ScalarMma {
  using Element = T;
  using Vector = Pack<T, kVectorOf<T>>;
  static constexpr int kLanesWide = kWave == 1 ? 1 : kWave / 8;
  static constexpr int kLanesHigh = kWave / kLanesWide;
  static constexpr int kStep = kVectorOf<T>, kPiecesA = 16 / kLanesHigh, kPiecesB = 16 / kLanesWide;
  static constexpr int kAccumulators = kPiecesA * kPiecesB;

  static RP_DEVICE int a_row(int lane, int piece) { return lane / kLanesWide + piece * kLanesHigh; }
  static RP_DEVICE int b_row(int lane, int piece) { return lane % kLanesWide + piece * kLanesWide; }
  static RP_DEVICE int chunk(int /*lane*/, int /*piece*/) { return 0; }
  static RP_DEVICE int acc_row(int lane, int i) { return a_row(lane, i / kPiecesB); }
  static RP_DEVICE int acc_column(int lane, int i) { return b_row(lane, i % kPiecesB); }

  static RP_DEVICE void multiply(SumOf<T> (&acc)[kAccumulators], const Vector (&a)[kPiecesA],
                                 const Vector (&b)[kPiecesB]) {
    SumOf<T> columns[kStep][kPiecesB];  // transposed, so that a CPU vectorises the innermost loop
    RP_EACH (j, kPiecesB)
      RP_EACH (k, kStep) columns[k][j] = b[j][k];
    RP_EACH (i, kPiecesA) {
      RP_LANES(SumOf<T>, row, kPiecesB, acc[i * kPiecesB + l]);
      RP_EACH (k, kStep) {
        const SumOf<T> factor = a[i][k];
        RP_EACH (j, kPiecesB) row[j] = Summing<T>::multiply_add(factor, columns[k][j], row[j]);
      }
      RP_EACH (j, kPiecesB) acc[i * kPiecesB + j] = row[j];
    }
  }
};

#if defined(RP_MMA_SYNC)

#if defined(__REPRISE_CPU__)
#define RP_MMA_ASM(k, type) __reprise_mma_m16n8k##k##_##type(c, a, b)
#else
#define RP_MMA_ASM(k, type)                                        \
  asm("mma.sync.aligned.m16n8k" #k ".row.col.f32." #type "." #type \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])             \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
#endif
RP_DEVICE void mma(Half /*type*/, float* c, const unsigned* a, const unsigned* b) { RP_MMA_ASM(16, f16); }
RP_DEVICE void mma(BHalf /*type*/, float* c, const unsigned* a, const unsigned* b) { RP_MMA_ASM(16, bf16); }
RP_DEVICE void mma(Int8 /*type*/, int* c, const unsigned* a, const unsigned* b) {
#if defined(__REPRISE_CPU__)
  __reprise_mma_m16n8k32_s8(c, a, b);
#else
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}

template <class T>
struct HalfMma {
  using Element = T;
  using Vector = Pack<T, kVectorOf<T>>;
  static constexpr int kStep = 4 * kVectorOf<T>, kPiecesA = 2, kPiecesB = 2, kAccumulators = 8;

  static RP_DEVICE int a_row(int lane, int piece) { return lane / 4 + 8 * piece; }
  static RP_DEVICE int b_row(int lane, int piece) { return a_row(lane, piece); }
  static RP_DEVICE int chunk(int lane, int /*piece*/) { return lane % 4; }
  static RP_DEVICE int acc_row(int lane, int i) { return lane / 4 + i / 2 % 2 * 8; }
  static RP_DEVICE int acc_column(int lane, int i) { return lane % 4 * 2 + i % 2 + i / 4 * 8; }

  static RP_DEVICE void multiply(SumOf<T> (&acc)[kAccumulators], const Vector (&a)[2], const Vector (&b)[2]) {
    RP_EACH (k, 2) {
      const unsigned rows[4] = {a[0].words[2 * k], a[1].words[2 * k], a[0].words[2 * k + 1], a[1].words[2 * k + 1]};
      RP_EACH (n, 2) mma(T{}, acc + 4 * n, rows, b[n].words + 2 * k);
    }
  }
};

/// The int8 instruction has the same registers, with twice the K in them.
template <class T>
using ByteMma = HalfMma<T>;

/// Rounds to nearest. The instruction ignores the last 13 bits.
RP_DEVICE unsigned round_to_tf32(float x) {
#if defined(__REPRISE_CPU__)
  return x != x ? 0x7fffffff : bit_cast<unsigned>(x) + 0x1000;
#else
  unsigned word;
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(word) : "f"(x));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(x));
#endif
  return word;
#endif
}

RP_DEVICE void mma(float /*type*/, float* c, const unsigned* a, const unsigned* b) { RP_MMA_ASM(8, tf32); }

/// For float32 operands that the user lets us round to 11 bits. A lane takes kLength of K from each of its rows.
template <class T, int kLength = kVector>
struct Tf32Mma : HalfMma<T> {
  using Vector = Pack<T, kLength>;

  static RP_DEVICE void multiply(float (&acc)[8], const Vector (&a)[2], const Vector (&b)[2]) {
    RP_EACH (k, kLength / 2) {
      RP_LANES(unsigned, rows, 4, round_to_tf32(a[l % 2][2 * k + l / 2]));
      RP_EACH (n, 2) {
        RP_LANES(unsigned, columns, 2, round_to_tf32(b[n][2 * k + l]));
        mma(T{}, acc + 4 * n, rows, columns);
      }
    }
  }
};

/// As accurate as float32 arithmetic, from three TF32 products: see split.hpp. The accumulators are 2^26 times too
/// large until AccumulatorTile::store().
template <class T, int kLength = kVector>
struct SplitMma : HalfMma<T> {
  using Vector = Pack<T, kLength>;

  static RP_DEVICE void multiply(float (&acc)[8], const Vector (&a)[2], const Vector (&b)[2]) {
    RP_EACH (quad, kLength / 4) {
      unsigned high[2][2][4];  // by operand, instruction and register
      unsigned low[2][2][4];
      RP_EACH (k, 2) {
        RP_EACH (l, 4) {
          const SplitFloat left = split_float(a[l % 2][4 * quad + 2 * k + l / 2]);
          const SplitFloat right = split_float(b[l / 2][4 * quad + 2 * k + l % 2]);
          high[0][k][l] = left.high;
          low[0][k][l] = left.low;
          high[1][k][l] = right.high;
          low[1][k][l] = right.low;
        }
      }
      float sums[8] = {};
      RP_EACH (k, 2) {
        RP_EACH (n, 2) mma(T{}, sums + 4 * n, low[0][k], high[1][k] + 2 * n);
        RP_EACH (n, 2) mma(T{}, sums + 4 * n, high[0][k], low[1][k] + 2 * n);
      }
      RP_EACH (k, 2)
        RP_EACH (n, 2) mma(T{}, sums + 4 * n, high[0][k], high[1][k] + 2 * n);
      RP_EACH (i, 8) acc[i] += sums[i];
    }
  }
};

template <class T, int kLength>
constexpr bool kIsSplit<SplitMma<T, kLength>> = true;

template <template <class, int> class WideMma>
struct InSharedMemory<WideMma<float, kVector>> {
  using Form = WideMma<float, 4>;
};

#elif !defined(RP_MMA_NONE)

// Each AMD family's builtin must be named only for that family: hipRTC aborts on one that the target lacks.
#if defined(RP_MMA_MFMA)
constexpr int kOperandLanes = 4;
#define RP_MULTIPLY_F16(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#define RP_MULTIPLY_BF16(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0)
#if defined(__gfx90a__)
using ByteOperand = int;
#define RP_MULTIPLY_I8(a, b, c) __builtin_amdgcn_mfma_i32_16x16x16i8(a, b, c, 0, 0, 0)
#else
using ByteOperand = long;
#define RP_MULTIPLY_I8(a, b, c) __builtin_amdgcn_mfma_i32_16x16x32_i8(a, b, c, 0, 0, 0)
#endif
#elif defined(RP_MMA_WMMA_RDNA3)
constexpr int kOperandLanes = 16;
#define RP_MULTIPLY_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define RP_MULTIPLY_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32
using ByteOperand = int __attribute__((vector_size(16)));
#define RP_MULTIPLY_I8(a, b, c) __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, a, true, b, c, false)
#elif defined(RP_MMA_WMMA_RDNA4)
constexpr int kOperandLanes = 8;
#define RP_MULTIPLY_F16 __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define RP_MULTIPLY_BF16 __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12
using ByteOperand = int __attribute__((vector_size(8)));
#define RP_MULTIPLY_I8(a, b, c) __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, a, true, b, c, false)
#else
#error "this MMA family has no device code"
#endif

using WordVector = unsigned __attribute__((vector_size(2 * kOperandLanes)));
using HalfVector = _Float16 __attribute__((vector_size(2 * kOperandLanes)));
using ShortVector = short __attribute__((vector_size(2 * kOperandLanes)));
using AccVector = float __attribute__((vector_size(4 * 256 / kWave)));

RP_DEVICE void mma(Half /*type*/, AccVector& c, const WordVector& a, const WordVector& b) {
  c = RP_MULTIPLY_F16(HalfVector(a), HalfVector(b), c);
}
RP_DEVICE void mma(BHalf /*type*/, AccVector& c, const WordVector& a, const WordVector& b) {
  c = RP_MULTIPLY_BF16(ShortVector(a), ShortVector(b), c);
}

template <class T>
struct HalfMma {
  using Element = T;
  using Vector = Pack<T, kVector>;
  static constexpr int kStep = 32, kPiecesA = kOperandLanes / 4, kPiecesB = kPiecesA, kAccumulators = 256 / kWave;
  // RDNA 3 wants the whole tile in each half of the wave, and interleaves the halves' rows of accumulators.
  static constexpr bool kRepeats = kOperandLanes == 16;

  static RP_DEVICE int a_row(int lane, int /*piece*/) { return lane % 16; }
  static RP_DEVICE int b_row(int lane, int piece) { return a_row(lane, piece); }
  static RP_DEVICE int chunk(int lane, int piece) { return kRepeats ? piece : lane / 16 * kPiecesA + piece; }
  static RP_DEVICE int acc_row(int lane, int i) { return kRepeats ? 2 * i + lane / 16 : lane / 16 * kAccumulators + i; }
  static RP_DEVICE int acc_column(int lane, int /*i*/) { return lane % 16; }

  static RP_DEVICE void multiply(float (&acc)[kAccumulators], const Vector (&a)[kPiecesA],
                                 const Vector (&b)[kPiecesB]) {
    constexpr int kWords = kOperandLanes / 2;
    AccVector c{};
    RP_EACH (i, kAccumulators) c[i] = acc[i];
    RP_EACH (k, 2) {
      WordVector left{};
      WordVector right{};
      RP_EACH (i, kWords) {
        const int word = k * kWords + i;
        left[i] = a[word / 4].words[word % 4];
        right[i] = b[word / 4].words[word % 4];
      }
      mma(T{}, c, left, right);
    }
#if defined(RP_AMD_GPU) && !defined(RP_MMA_MFMA)
    c = computed_by_all_lanes(c);
#endif
    RP_EACH (i, kAccumulators) acc[i] = c[i];
  }
};

/// A lane holds the same 16-byte pieces as for halves, with twice the K in them.
template <class T>
struct ByteMma : HalfMma<T> {
  using Vector = Pack<T, kVectorOf<T>>;
  using HalfMma<T>::kPiecesA, HalfMma<T>::kAccumulators;
  static constexpr int kStep = 64, kWords = sizeof(ByteOperand) / 4;

  static RP_DEVICE ByteOperand operand(const Vector (&pieces)[kPiecesA], int first) {
    ByteOperand words;
    __builtin_memcpy(&words, &pieces[first / 4].words[first % 4], sizeof words);
    return words;
  }
  static RP_DEVICE void multiply(int (&acc)[kAccumulators], const Vector (&a)[kPiecesA], const Vector (&b)[kPiecesA]) {
    using Sums = int __attribute__((vector_size(4 * 256 / kWave)));
    Sums c{};
    RP_EACH (i, kAccumulators) c[i] = acc[i];
    RP_EACH (k, 4 * kPiecesA / kWords) c = RP_MULTIPLY_I8(operand(a, k * kWords), operand(b, k * kWords), c);
#if defined(RP_AMD_GPU) && !defined(RP_MMA_MFMA)
    c = computed_by_all_lanes(c);
#endif
    RP_EACH (i, kAccumulators) acc[i] = c[i];
  }
};

#if defined(RP_MMA_MFMA)

/// Exact float32. An instruction takes one element from each lane, and a lane has kLength of K.
template <class T, int kLength = kVector>
struct FloatMma : HalfMma<T> {
  using Vector = Pack<T, kLength>;

  static RP_DEVICE void multiply(float (&acc)[4], const Vector (&a)[1], const Vector (&b)[1]) {
    AccVector c{acc[0], acc[1], acc[2], acc[3]};
    RP_EACH (k, kLength) c = __builtin_amdgcn_mfma_f32_16x16x4f32(a[0][k], b[0][k], c, 0, 0, 0);
    RP_EACH (i, 4) acc[i] = c[i];
  }
};

#if defined(__gfx942__)
/// Rounds to nearest, by adding half of the last place that is kept. Unlike an integer addition, that keeps a NaN.
RP_DEVICE float round_to_tf32(float x) {
  const float sum = ::fmaf(bit_cast<float>(bit_cast<unsigned>(x) & 0xff800000u), 0x1p-11f, x);
  return bit_cast<float>(bit_cast<unsigned>(sum) & ~0x1fffu);
}

/// For float32 operands that the user lets us round to 11 bits. AMD's name for that is XF32.
template <class T, int kLength = kVector>
struct Tf32Mma : HalfMma<T> {
  using Vector = Pack<T, kLength>;
  using Pair = float __attribute__((vector_size(8)));

  static RP_DEVICE Pair pair(const Vector& vector, int k) {
    return Pair{round_to_tf32(vector[2 * k]), round_to_tf32(vector[2 * k + 1])};
  }
  static RP_DEVICE void multiply(float (&acc)[4], const Vector (&a)[1], const Vector (&b)[1]) {
    AccVector c{acc[0], acc[1], acc[2], acc[3]};
    RP_EACH (k, kLength / 2) c = __builtin_amdgcn_mfma_f32_16x16x8_xf32(pair(a[0], k), pair(b[0], k), c, 0, 0, 0);
    RP_EACH (i, 4) acc[i] = c[i];
  }
};
#endif

#endif

#endif

}  // namespace rp
