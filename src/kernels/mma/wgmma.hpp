#pragma once

#include "kernels/core/async.hpp"
#include "kernels/mma/tiles.hpp"

// sm_90's wgmma: a warpgroup of four waves multiplies 64 rows by up to 256 columns, asynchronously. One instruction
// takes 32 bytes of K. B is in dynamic shared memory, and A is there or in registers.
//
// Accumulator i of a thread is at row 16 * wave + lane / 4 + i / 2 % 2 * 8 and column i / 4 * 8 + lane % 4 * 2 + i % 2.
namespace rp {

/// One row of an operand's shared-memory tile. Its vectors are swizzled: their order depends on the row.
template <class T>
using SharedRow = Pack<T, kVector>[kSharedRowVectors];

#if defined(RP_HAS_WGMMA)

constexpr int kWarpgroup = 4 * kWave;

/// A matrix descriptor: where an operand lies in shared memory.
struct SharedMatrix {
  unsigned low, high;

  RP_DEVICE SharedMatrix operator+(int bytes) const { return {low + bytes / 16, high}; }
  RP_DEVICE UInt64 bits() const { return UInt64{high} << 32 | low; }
};

/// Where the swizzle moves the 16 bytes at `offset` from a multiple of 1,024, in rows of 32, 64 or 128 bytes.
template <int kRowBytes>
RP_DEVICE unsigned swizzled(unsigned offset) {
  return offset ^ (offset >> 3 & (kRowBytes - 16));
}

/// Swizzled rows of kRowBytes from `start` on, with `group_bytes` from one set of eight rows to the next. In a
/// transposed operand a row is one k, and the columns that do not fit it continue `panel_bytes` further on.
template <int kRowBytes>
RP_DEVICE SharedMatrix shared_matrix(const void* start, unsigned group_bytes = 8 * kRowBytes,
                                     unsigned panel_bytes = 0) {
  constexpr unsigned kSwizzle = kRowBytes == 128 ? 1 : kRowBytes == 64 ? 2 : 3;
  return {panel_bytes / 16 << 16 | shared_address(start) / 16, kSwizzle << 30 | group_bytes / 16};
}

/// Loads a wave's 16 rows of A for one instruction. `at(set, row, half)` is the address of 16 of the 32 bytes of row
/// `8 * set + row`.
template <class Address>
RP_DEVICE void load_fragment(unsigned (&a)[4], const Address& at) {
  const int lane = threadIdx.x % kWave;
#if defined(__REPRISE_CPU__)
  RP_EACH (i, 4) __builtin_memcpy(&a[i], at(i % 2, lane / 4, i / 2) + lane % 4 * 4, 4);
#else
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
               : "r"(shared_address(at(lane / 8 % 2, lane % 8, lane / 16)))
               : "memory");
#endif
}

/// Makes this thread's writes to shared memory visible to wgmma.
RP_DEVICE void publish_to_wgmma() { RP_SM90_ASM("fence.proxy.async.shared::cta;" ::: "memory"); }
/// Must come between any other use of accumulators or register operands, and a wgmma's.
RP_DEVICE void begin_wgmmas() { RP_SM90_ASM("wgmma.fence.sync.aligned;" ::: "memory"); }
RP_DEVICE void commit_wgmmas() { RP_SM90_ASM("wgmma.commit_group.sync.aligned;" ::: "memory"); }
/// Waits for all committed groups but the newest.
template <int kNewest>
RP_DEVICE void await_wgmmas_but() {
  RP_SM90_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(kNewest) : "memory");
#if defined(__REPRISE_CPU__)
  sync_wave();
#endif
}

/// The compiler does not know that accumulators change until the wait, and must not move their uses across this.
template <class Acc, int N>
RP_DEVICE void pin([[maybe_unused]] Acc (&acc)[N]) {
  RP_EACH (i, N) {
    if constexpr (kIsSame<Acc, float>) {
      RP_SM90_ASM("" : "+f"(acc[i])::"memory");
    } else {
      RP_SM90_ASM("" : "+r"(acc[i])::"memory");
    }
  }
}

#if defined(__REPRISE_CPU__)

template <class T>
constexpr auto kWgmmaType = kIsSame<T, Half>    ? __reprise::WgmmaType::f16
                            : kIsSame<T, BHalf> ? __reprise::WgmmaType::bf16
                            : kIsSame<T, float> ? __reprise::WgmmaType::tf32
                                                : __reprise::WgmmaType::s8;

template <class T, class Acc, int N>
RP_DEVICE void wgmma(Acc (&c)[N], SharedMatrix a, SharedMatrix b, bool adds = true) {
  __reprise::wgmma<kWgmmaType<T>>(c, 2 * N, a.bits(), b.bits(), adds);
}
template <class T, bool kTransposesB, int N>
RP_DEVICE void wgmma(float (&c)[N], const unsigned (&a)[4], SharedMatrix b, bool adds = true) {
  __reprise::wgmma<kWgmmaType<T>>(c, 2 * N, a, b.bits(), adds, kTransposesB);
}

#else

// Inline assembly has no arrays, so each accumulator is an operand of its own. The other operands follow them.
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
#define RP_ACC_4(t, i) t(c[i]), t(c[(i) + 1]), t(c[(i) + 2]), t(c[(i) + 3])
#define RP_ACC_16(t, i) RP_ACC_4(t, i), RP_ACC_4(t, (i) + 4), RP_ACC_4(t, (i) + 8), RP_ACC_4(t, (i) + 12)
#define RP_ACC_32(t) RP_ACC_16(t, 0)
#define RP_ACC_64(t) RP_ACC_32(t), RP_ACC_16(t, 16)
#define RP_ACC_96(t) RP_ACC_64(t), RP_ACC_16(t, 32)
#define RP_ACC_128(t) RP_ACC_96(t), RP_ACC_16(t, 48)
#define RP_ACC_192(t) RP_ACC_128(t), RP_ACC_16(t, 64), RP_ACC_16(t, 80)
#define RP_ACC_256(t) RP_ACC_192(t), RP_ACC_16(t, 96), RP_ACC_16(t, 112)

#define RP_WGMMA(n, form, adds, operands, constraint, ...)                                                \
  asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, " adds ", 0;\nwgmma.mma_async.sync.aligned.m64n" #n form \
               " {" RP_NAMES_##n "}, " operands ";\n}"                                                    \
               : RP_ACC_##n(constraint)                                                                   \
               : __VA_ARGS__)
#define RP_FROM_SHARED(n, i0, i1, i2, ...) \
  if constexpr (2 * N == (n)) RP_WGMMA_SHARED(n, "%" #i0, "%" #i1 ", %" #i2 ", p")
#define RP_FROM_REGISTERS(n, i0, i1, i2, i3, i4, i5, i6) \
  if constexpr (2 * N == (n))                            \
  RP_WGMMA_REGISTERS(n, "%" #i0, "{%" #i1 ",%" #i2 ",%" #i3 ",%" #i4 "}, %" #i5 ", p, 1, 1", ", %" #i6)
#define RP_EACH_WIDTH(form)                 \
  form(32, 16, 17, 18, 19, 20, 21, 22);     \
  form(64, 32, 33, 34, 35, 36, 37, 38);     \
  form(96, 48, 49, 50, 51, 52, 53, 54);     \
  form(128, 64, 65, 66, 67, 68, 69, 70);    \
  form(192, 96, 97, 98, 99, 100, 101, 102); \
  form(256, 128, 129, 130, 131, 132, 133, 134)

#define RP_SHARED_INPUTS "r"(int{adds}), "l"(a.bits()), "l"(b.bits())
#define RP_WGMMA_SHARED(n, adds, operands)                                                                             \
  {                                                                                                                    \
    if constexpr (kIsSame<T, Half>)                                                                                    \
      RP_WGMMA(n, "k16.f32.f16.f16", adds, operands ", 1, 1, 0, 0", "+f", RP_SHARED_INPUTS);                           \
    if constexpr (kIsSame<T, BHalf>)                                                                                   \
      RP_WGMMA(n, "k16.f32.bf16.bf16", adds, operands ", 1, 1, 0, 0", "+f", RP_SHARED_INPUTS);                         \
    if constexpr (kIsSame<T, float>) RP_WGMMA(n, "k8.f32.tf32.tf32", adds, operands ", 1, 1", "+f", RP_SHARED_INPUTS); \
    if constexpr (kIsSame<T, Int8>) RP_WGMMA(n, "k32.s32.s8.s8", adds, operands, "+r", RP_SHARED_INPUTS);              \
  }
#define RP_REGISTER_INPUTS \
  "r"(int{adds}), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "n"(int{kTransposesB})
#define RP_WGMMA_REGISTERS(n, adds, operands, transposes)                                                       \
  {                                                                                                             \
    if constexpr (kIsSame<T, Half>)                                                                             \
      RP_WGMMA(n, "k16.f32.f16.f16", adds, operands transposes, "+f", RP_REGISTER_INPUTS);                      \
    if constexpr (kIsSame<T, BHalf>)                                                                            \
      RP_WGMMA(n, "k16.f32.bf16.bf16", adds, operands transposes, "+f", RP_REGISTER_INPUTS);                    \
    if constexpr (kIsSame<T, float>) RP_WGMMA(n, "k8.f32.tf32.tf32", adds, operands, "+f", RP_REGISTER_INPUTS); \
  }

template <int kColumns>
constexpr bool kIsWgmmaWidth = kColumns % 32 == 0 && (kColumns <= 128 || kColumns == 192 || kColumns == 256);

/// Adds A times the transpose of B to `c`, or without `adds` overwrites it. Of a float, the last 13 bits are ignored.
template <class T, class Acc, int N>
RP_DEVICE void wgmma(Acc (&c)[N], SharedMatrix a, SharedMatrix b, bool adds = true) {
  static_assert(kIsWgmmaWidth<2 * N>);
  RP_EACH_WIDTH(RP_FROM_SHARED);
}

/// The same with each wave's 16 rows of A in registers, as mma.sync takes them. Only 16-bit types can be transposed.
template <class T, bool kTransposesB, int N>
RP_DEVICE void wgmma(float (&c)[N], const unsigned (&a)[4], SharedMatrix b, bool adds = true) {
  static_assert(kIsWgmmaWidth<2 * N> && (sizeof(T) == 2 || !kTransposesB));
  RP_EACH_WIDTH(RP_FROM_REGISTERS);
}

#endif

/// A warpgroup's accumulators, kTilesM x kTilesN tiles of 16 x 16. It has the interface of WaveAccumulators.
template <class Mma, int kTilesM, int kTilesN>
class WarpgroupAccumulators {
 public:
  using Element = typename Mma::Element;
  static constexpr int kThreads = kWarpgroup, kRows = 16 * kTilesM, kColumns = 16 * kTilesN, kStep = Mma::kStep;

  static RP_DEVICE int place(int row, int vector) { return vector ^ row % 8; }
  static RP_DEVICE void publish() { publish_to_wgmma(); }

  /// Waits for all calls of add() but the newest.
  template <int kNewest>
  RP_DEVICE void finish_but() {
    await_wgmmas_but<kNewest>();
    if constexpr (kNewest == 0) {
      RP_EACH (m, kParts) pin(acc_[m]);
    }
  }

  RP_DEVICE void add(const SharedRow<Element>* a, const SharedRow<Element>* b) {
    begin_wgmmas();
    RP_EACH (step, 4)
      RP_EACH (m, kParts)
        wgmma<Element>(acc_[m], shared_matrix<128>(a + 64 * m) + 32 * step, shared_matrix<128>(b) + 32 * step);
    commit_wgmmas();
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

  float acc_[kParts][kColumns / 2] = {};
};

#endif

}  // namespace rp
