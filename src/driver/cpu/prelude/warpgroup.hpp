#pragma once

#include "matrix.hpp"

// sm_90's wgmma, which finishes at once here, and the barriers that go with it.
#if defined(__REPRISE_CPU_sm_90__)
namespace __reprise {

inline unsigned shared_address(const void* at) {
  return static_cast<unsigned>(static_cast<const char*>(at) - static_cast<const char*>(context.dynamic_shared));
}

/// Lets the block's other threads run until `is_ready()`.
template <class Condition>
void poll_until(const Condition& is_ready) {
  for (Poll poll; !is_ready() && !poll.is_hopeless; poll.is_first = false)
    context.wave_operation(context.scheduler, nullptr, &poll);
}

struct PhaseBarrier {
  unsigned short arrivals, pending;
  unsigned phase;

  void init(int count) { *this = {static_cast<unsigned short>(count), static_cast<unsigned short>(count), 0}; }
  void arrive() {
    if (--pending == 0) *this = {arrivals, arrivals, phase + 1};
  }
  void wait(unsigned parity) const {
    poll_until([&] { return phase % 2 != parity; });
  }
};

inline void named_barrier(int id, int threads, bool waits) {
  static thread_local struct {
    int arrived;
    unsigned phase;
  } barriers[16];
  auto& barrier = barriers[id];
  const unsigned phase = barrier.phase;
  if (++barrier.arrived == threads) barrier = {0, phase + 1};
  if (waits) poll_until([&] { return barrier.phase != phase; });
}

enum class WgmmaType { f16, bf16, tf32, s8 };

/// The 32 bytes of K that an instruction takes from one row.
template <WgmmaType kType>
struct WgmmaRow {
  static constexpr int kBytes = kType == WgmmaType::tf32 ? 4 : kType == WgmmaType::s8 ? 1 : 2, kLength = 32 / kBytes;
  float elements[kLength];

  void put(int k, const void* from) {
    unsigned bits = 0;
    __builtin_memcpy(&bits, from, kBytes);
    const auto half = static_cast<unsigned short>(bits);
    elements[k] = kType == WgmmaType::f16    ? widen<Format::f16>(half)
                  : kType == WgmmaType::bf16 ? widen<Format::bf16>(half)
                  : kType == WgmmaType::tf32 ? widen<Format::tf32>(bits)
                                             : static_cast<signed char>(bits);
  }

  /// Through a matrix descriptor. The swizzle acts on the bits of the final address.
  void read(unsigned long long descriptor, unsigned row, bool is_transposed) {
    const auto field = [&](int first) { return static_cast<unsigned>(descriptor >> first & 0x3fff) * 16; };
    const unsigned width = 256 >> (descriptor >> 62);
    for (unsigned k = 0; k < kLength; ++k) {
      const unsigned line = is_transposed ? k : row;
      const unsigned along = (is_transposed ? row : k) * kBytes;
      const unsigned at =
          field(0) + line / 8 * field(32) + line % 8 * width + along / width * field(16) + along % width;
      put(k, static_cast<const char*>(context.dynamic_shared) + (at ^ (at >> 3 & (width - 16))));
    }
  }
};

/// One lane's operands. A is in `words` if it has no descriptor.
struct WgmmaOperands {
  void* sums;
  int columns;
  unsigned long long a, b;
  const unsigned* words;
  unsigned first_row;
  bool adds, transposes_b;
};

/// Matrix units round their sums toward zero.
inline float add_product(float sum, double product) {
  const double exact = sum + product;
  const auto nearest = static_cast<float>(exact);
  const bool is_further = __builtin_fabs(nearest) > __builtin_fabs(exact) && __builtin_isfinite(nearest);
  return is_further ? bits_as<float>(bits_as<unsigned>(nearest) - 1) : nearest;
}
inline int add_product(int sum, double product) {
  return static_cast<int>(static_cast<unsigned>(sum) + static_cast<unsigned>(static_cast<int>(product)));
}

template <WgmmaType kType, class Sum>
const char* resolve_wgmma(void* const* lanes) {
  using Row = WgmmaRow<kType>;
  const auto of = [&](int lane) -> WgmmaOperands& { return *static_cast<WgmmaOperands*>(lanes[lane]); };
  for (int lane = 0; lane < 32; ++lane) {
    if (lanes[lane] == nullptr) return "a matrix instruction needs every lane of the wave";
  }
  double a[Row::kLength][16];
  for (int row = 0; row < 16; ++row) {
    Row left;
    if (of(0).words == nullptr) left.read(of(0).a, of(0).first_row + row, false);
    for (int k = 0; k < Row::kLength; ++k) {
      const int byte = k * Row::kBytes;
      if (const unsigned* words = of(row % 8 * 4 + byte / 4 % 4).words)
        left.put(k, reinterpret_cast<const char*>(words + byte / 16 * 2 + row / 8) + byte % 4);
      a[k][row] = left.elements[k];
    }
  }
  for (int column = 0; column < of(0).columns; ++column) {
    Row right;
    right.read(of(0).b, column, of(0).transposes_b);
    double products[16] = {};
    for (int k = 0; k < Row::kLength; ++k) {
      for (int row = 0; row < 16; ++row) products[row] += a[k][row] * right.elements[k];
    }
    for (int row = 0; row < 16; ++row) {
      Sum& sum = static_cast<Sum*>(of(row % 8 * 4 + column % 8 / 2).sums)[column / 8 * 4 + row / 8 * 2 + column % 2];
      sum = add_product(of(0).adds ? sum : Sum{}, products[row]);
    }
  }
  return nullptr;
}

template <WgmmaType kType, class Sum>
__noinline__ void wgmma(Sum* sums, int columns, unsigned long long a, unsigned long long b, bool adds) {
  WgmmaOperands record{sums, columns, a, b, nullptr, threadIdx.x % 128 / 32 * 16, adds, false};
  across_wave(resolve_wgmma<kType, Sum>, &record);
}

template <WgmmaType kType>
__noinline__ void wgmma(float* sums, int columns, const unsigned* a, unsigned long long b, bool adds,
                        bool transposes_b) {
  WgmmaOperands record{sums, columns, 0, b, a, 0, adds, transposes_b};
  across_wave(resolve_wgmma<kType, float>, &record);
}

}  // namespace __reprise
#endif
