#pragma once

#include "kernels/mma/mma.hpp"

namespace rp {

/// A slab is some rows of an operand in shared memory, with this many runs each, in an order that depends on the row.
constexpr int kSlabRuns = 8;
template <class T>
using SlabRow = Pack<T, kRun>[kSlabRuns];

// On sm_90 four waves multiply 64 rows by up to 256 columns, straight from shared memory, while their threads go on.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(__REPRISE_CPU_sm_90__)

#if defined(__REPRISE_CPU__)
#define RP_GROUP_ASM(...)
#define RP_GROUP_MULTIPLY(type, columns, ...) __reprise_wgmma_##type(c, columns, a, b, step)
#else
/// The address, 1024 bytes from one set of eight rows to the next, and the 128-byte swizzle.
RP_DEVICE UInt64 describe_slab(const void* rows, int step) {
  return UInt64{1} << 62 | UInt64{64} << 32 | (static_cast<unsigned>(__cvta_generic_to_shared(rows)) / 16 + 2 * step);
}

#define RP_GROUP_ASM(...) asm volatile(__VA_ARGS__)
#define RP_GROUP_MULTIPLY(type, columns, slabs, ...)                                                           \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." #type "." #type " {" RP_NAMES_##columns \
               "}, " slabs ", 1, 1, 1, 0, 0;"                                                                  \
               : __VA_ARGS__                                                                                   \
               : "l"(describe_slab(a, step)), "l"(describe_slab(b, step)))
#endif

// Assembly takes its operands one by one.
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
#define RP_SUMS_4(i) "+f"(c[i]), "+f"(c[(i) + 1]), "+f"(c[(i) + 2]), "+f"(c[(i) + 3])
#define RP_SUMS_16(i) RP_SUMS_4(i), RP_SUMS_4((i) + 4), RP_SUMS_4((i) + 8), RP_SUMS_4((i) + 12)
#define RP_SUMS_32(i) RP_SUMS_16(i), RP_SUMS_16((i) + 16)
#define RP_SUMS_64(i) RP_SUMS_32(i), RP_SUMS_32((i) + 32)
#define RP_GROUP_FORM(columns, ...)                                                                   \
  if constexpr (kColumns == (columns) && kIsFloat16<T>) RP_GROUP_MULTIPLY(f16, columns, __VA_ARGS__); \
  if constexpr (kColumns == (columns) && !kIsFloat16<T>) RP_GROUP_MULTIPLY(bf16, columns, __VA_ARGS__)

template <class T>
constexpr bool kIsFloat16 = false;
template <>
constexpr bool kIsFloat16<Half> = true;

/// Adds the product of 16 of the slabs' k, from `step * 16` on.
template <class T, int kColumns>
RP_DEVICE void multiply_as_group(float (&c)[kColumns / 2], const SlabRow<T>* a, const SlabRow<T>* b, int step) {
  static_assert(kColumns % 32 == 0 && (kColumns <= 128 || kColumns == 192 || kColumns == 256));
  RP_GROUP_FORM(32, "%16, %17", RP_SUMS_16(0));
  RP_GROUP_FORM(64, "%32, %33", RP_SUMS_32(0));
  RP_GROUP_FORM(96, "%48, %49", RP_SUMS_32(0), RP_SUMS_16(32));
  RP_GROUP_FORM(128, "%64, %65", RP_SUMS_64(0));
  RP_GROUP_FORM(192, "%96, %97", RP_SUMS_64(0), RP_SUMS_32(64));
  RP_GROUP_FORM(256, "%128, %129", RP_SUMS_64(0), RP_SUMS_64(64));
}

/// A wave group's 16 kTilesM x 16 kTilesN sums. The interface is WaveSums'.
template <class Unit, int kTilesM, int kTilesN>
class GroupSums {
 public:
  using Element = typename Unit::Element;
  static constexpr int kThreads = 4 * kWave, kRows = 16 * kTilesM, kColumns = 16 * kTilesN, kStep = Unit::kStep;

  static RP_DEVICE int place(int row, int run) { return run ^ row % 8; }
  /// Makes this thread's copies visible to the instruction.
  static RP_DEVICE void publish() { RP_GROUP_ASM("fence.proxy.async.shared::cta;" ::: "memory"); }

  /// Waits for all calls of add() but the newest.
  template <int kNewest>
  RP_DEVICE void finish_but() {
    RP_GROUP_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(kNewest) : "memory");
    if constexpr (kNewest == 0) pin();
  }

  RP_DEVICE void add(const SlabRow<Element>* a, const SlabRow<Element>* b) {
    RP_GROUP_ASM("wgmma.fence.sync.aligned;" ::: "memory");
    RP_EACH (step, 4)
      RP_EACH (m, kParts) multiply_as_group<Element, kColumns>(sums_[m], a + 64 * m, b, step);
    RP_GROUP_ASM("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  RP_DEVICE void store(float* corner, int row_stride) const {
    corner += (threadIdx.x % kThreads / kWave * 16 + threadIdx.x % kWave / 4) * row_stride + threadIdx.x % 4 * 2;
    RP_EACH (m, kParts)
      RP_EACH (i, kColumns / 4) {
        rp::store(corner + (64 * m + i % 2 * 8) * row_stride + i / 2 * 8,
                  Pack<float, 2>{{sums_[m][2 * i], sums_[m][2 * i + 1]}});
      }
  }

 private:
  static constexpr int kParts = kTilesM / 4;

  /// The compiler does not know that the sums change until the wait, and must not move their uses across it.
  RP_DEVICE void pin() {
    RP_EACH (m, kParts)
      RP_EACH (i, kColumns / 2) RP_GROUP_ASM("" : "+f"(sums_[m][i])::"memory");
  }

  float sums_[kParts][kColumns / 2] = {};
};

#endif

}  // namespace rp
