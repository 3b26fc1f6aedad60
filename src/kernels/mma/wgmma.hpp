#pragma once

#include "kernels/mma/mma.hpp"

namespace rp {

/// One row of an operand's shared-memory tile. Its vectors are swizzled: their order depends on the row.
template <class T>
using SharedRow = Pack<T, kVector>[kSharedRowVectors];

// sm_90's wgmma: a warpgroup of four waves multiplies 64 rows by up to 256 columns, asynchronously, from shared memory.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(__REPRISE_CPU_sm_90__)
#define RP_HAS_WGMMA

#if defined(__REPRISE_CPU__)
#define RP_WGMMA_ASM(...)
#define RP_WGMMA_MULTIPLY(type, columns, ...) __reprise_wgmma_##type(c, columns, a, b, step)
#else
/// A matrix descriptor: the address, a stride of 1024 bytes between sets of eight rows, and the 128-byte swizzle.
RP_DEVICE UInt64 descriptor_of(const void* rows, int step) {
  return UInt64{1} << 62 | UInt64{64} << 32 | (static_cast<unsigned>(__cvta_generic_to_shared(rows)) / 16 + 2 * step);
}

#define RP_WGMMA_ASM(...) asm volatile(__VA_ARGS__)
#define RP_WGMMA_MULTIPLY(type, columns, descriptors, ...)                                                     \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." #type "." #type " {" RP_NAMES_##columns \
               "}, " descriptors ", 1, 1, 1, 0, 0;"                                                            \
               : __VA_ARGS__                                                                                   \
               : "l"(descriptor_of(a, step)), "l"(descriptor_of(b, step)))
#endif

// Inline assembly has no arrays, so each accumulator is an operand of its own.
#define RP_NAMES_32 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define RP_NAMES_64 RP_NAMES_32 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define RP_NAMES_96 RP_NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define RP_NAMES_128 RP_NAMES_96 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define RP_NAMES_192                                                 \
  RP_NAMES_128                                                       \
  ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79" \
  ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define RP_NAMES_256                                                             \
  RP_NAMES_192                                                                   \
  ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111" \
  ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define RP_ACC_4(i) "+f"(c[i]), "+f"(c[(i) + 1]), "+f"(c[(i) + 2]), "+f"(c[(i) + 3])
#define RP_ACC_16(i) RP_ACC_4(i), RP_ACC_4((i) + 4), RP_ACC_4((i) + 8), RP_ACC_4((i) + 12)
#define RP_ACC_32(i) RP_ACC_16(i), RP_ACC_16((i) + 16)
#define RP_ACC_64(i) RP_ACC_32(i), RP_ACC_32((i) + 32)
#define RP_WGMMA_FORM(columns, ...)                                                                   \
  if constexpr (kColumns == (columns) && kIsFloat16<T>) RP_WGMMA_MULTIPLY(f16, columns, __VA_ARGS__); \
  if constexpr (kColumns == (columns) && !kIsFloat16<T>) RP_WGMMA_MULTIPLY(bf16, columns, __VA_ARGS__)

template <class T>
constexpr bool kIsFloat16 = false;
template <>
constexpr bool kIsFloat16<Half> = true;

/// Multiplies 16 values of k of the tiles, from `step * 16` on, and adds the result to `c`.
template <class T, int kColumns>
RP_DEVICE void wgmma(float (&c)[kColumns / 2], const SharedRow<T>* a, const SharedRow<T>* b, int step) {
  static_assert(kColumns % 32 == 0 && (kColumns <= 128 || kColumns == 192 || kColumns == 256));
  RP_WGMMA_FORM(32, "%16, %17", RP_ACC_16(0));
  RP_WGMMA_FORM(64, "%32, %33", RP_ACC_32(0));
  RP_WGMMA_FORM(96, "%48, %49", RP_ACC_32(0), RP_ACC_16(32));
  RP_WGMMA_FORM(128, "%64, %65", RP_ACC_64(0));
  RP_WGMMA_FORM(192, "%96, %97", RP_ACC_64(0), RP_ACC_32(64));
  RP_WGMMA_FORM(256, "%128, %129", RP_ACC_64(0), RP_ACC_64(64));
}

/// A warpgroup's accumulators, kTilesM x kTilesN tiles of 16 x 16. It has the interface of WaveAccumulators.
template <class Mma, int kTilesM, int kTilesN>
class WarpgroupAccumulators {
 public:
  using Element = typename Mma::Element;
  static constexpr int kThreads = 4 * kWave, kRows = 16 * kTilesM, kColumns = 16 * kTilesN, kStep = Mma::kStep;

  static RP_DEVICE int place(int row, int vector) { return vector ^ row % 8; }
  /// Makes this thread's copies visible to the instruction.
  static RP_DEVICE void publish() { RP_WGMMA_ASM("fence.proxy.async.shared::cta;" ::: "memory"); }

  /// Waits for all calls of add() but the newest.
  template <int kNewest>
  RP_DEVICE void finish_but() {
    RP_WGMMA_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(kNewest) : "memory");
    if constexpr (kNewest == 0) pin();
  }

  RP_DEVICE void add(const SharedRow<Element>* a, const SharedRow<Element>* b) {
    RP_WGMMA_ASM("wgmma.fence.sync.aligned;" ::: "memory");
    RP_EACH (step, 4)
      RP_EACH (m, kParts) wgmma<Element, kColumns>(acc_[m], a + 64 * m, b, step);
    RP_WGMMA_ASM("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  RP_DEVICE void store(float* corner, int row_stride) const {
    corner += (threadIdx.x % kThreads / kWave * 16 + threadIdx.x % kWave / 4) * row_stride + threadIdx.x % 4 * 2;
    RP_EACH (m, kParts)
      RP_EACH (i, kColumns / 4) {
        rp::store(corner + (64 * m + i % 2 * 8) * row_stride + i / 2 * 8,
                  Pack<float, 2>{{acc_[m][2 * i], acc_[m][2 * i + 1]}});
      }
  }

 private:
  static constexpr int kParts = kTilesM / 4;

  /// The compiler does not know that the accumulators change until the wait, and must not move their uses across it.
  RP_DEVICE void pin() {
    RP_EACH (m, kParts)
      RP_EACH (i, kColumns / 2) RP_WGMMA_ASM("" : "+f"(acc_[m][i])::"memory");
  }

  float acc_[kParts][kColumns / 2] = {};
};

#endif

}  // namespace rp
