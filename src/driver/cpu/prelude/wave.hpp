#pragma once

#include "position.hpp"

// Operations across a wave. Each lane leaves a record on its stack and waits; a resolver then fills in all the results.
namespace __reprise {

__forceinline__ void across_wave(Resolver resolver, void* record, unsigned site = Scope::kUnknownSite) {
  if (innermost != nullptr) innermost->site = site;
  context.wave_operation(context.scheduler, resolver, record);
}

struct Shuffle {
  unsigned long long given, taken;
  int source;
};

inline const char* resolve_shuffle(void* const* lanes) {
  for (int lane = 0; lane < warpSize; ++lane) {
    auto* mine = static_cast<Shuffle*>(lanes[lane]);
    if (mine == nullptr) continue;
    // What a GPU reads from an absent lane is undefined, so it is poison here.
    const auto* theirs = static_cast<const Shuffle*>(lanes[mine->source]);
    mine->taken = theirs != nullptr ? theirs->given : ~0ull;
  }
  return nullptr;
}

/// The value of the lane at `position` in this lane's group of `width`; its own if there is no such position.
template <class T>
T shuffle(T value, int position, int width) {
  static_assert(sizeof value <= sizeof(Shuffle::given));
  const int lane = static_cast<int>(context.lane);
  const int source = lane / width * width + position;
  Shuffle record{0, 0, position >= 0 && position < width && source < warpSize ? source : lane};
  __builtin_memcpy(&record.given, &value, sizeof value);
  across_wave(resolve_shuffle, &record, Scope::take(kBuiltIn));
  return bits_as<T>(record.taken);
}

inline int position_in(int width) { return static_cast<int>(context.lane) % width; }

inline const char* resolve_ballot(void* const* lanes) {
  unsigned long long votes = 0;
  for (int lane = 0; lane < warpSize; ++lane) {
    if (lanes[lane] != nullptr) votes |= *static_cast<unsigned long long*>(lanes[lane]) << lane;
  }
  for (int lane = 0; lane < warpSize; ++lane) {
    if (lanes[lane] != nullptr) *static_cast<unsigned long long*>(lanes[lane]) = votes;
  }
  return nullptr;
}

}  // namespace __reprise

template <class T>
T __shfl(T value, int source, int width = warpSize) {
  return __reprise::shuffle(value, source & (width - 1), width);
}
template <class T>
T __shfl_xor(T value, int mask, int width = warpSize) {
  // Unlike the others, this one may reach into an earlier group.
  const int lane = static_cast<int>(__reprise::context.lane);
  return __reprise::shuffle(value, (lane ^ mask) / width > lane / width ? lane : lane ^ mask, warpSize);
}
template <class T>
T __shfl_up(T value, unsigned distance, int width = warpSize) {
  return __reprise::shuffle(value, __reprise::position_in(width) - static_cast<int>(distance), width);
}
template <class T>
T __shfl_down(T value, unsigned distance, int width = warpSize) {
  return __reprise::shuffle(value, __reprise::position_in(width) + static_cast<int>(distance), width);
}

inline unsigned long long __ballot(int predicate) {
  unsigned long long votes = predicate != 0;
  __reprise::across_wave(__reprise::resolve_ballot, &votes, __reprise::Scope::take(__reprise::kBuiltIn));
  return votes;
}
inline int __any(int predicate) { return __ballot(predicate) != 0; }
inline int __all(int predicate) { return __ballot(predicate == 0) == 0; }
