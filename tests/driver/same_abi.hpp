#pragma once

#include <cstddef>
#include <type_traits>

namespace reprise::test {

/// Specialised for each of our types that stands for a vendor's of another name.
template <class Ours, class Theirs>
constexpr bool kStandsFor = false;

/// Whether two types are the same once ours are replaced by the vendor's. Constness of pointees is left out: it changed
/// between releases, and is no part of the ABI.
template <class Ours, class Theirs>
constexpr bool kSameAbi = std::is_same_v<Ours, Theirs> || kStandsFor<Ours, Theirs>;

template <class Ours, class Theirs>
constexpr bool kSameAbi<Ours*, Theirs*> =
    kStandsFor<Ours*, Theirs*> || kSameAbi<std::remove_const_t<Ours>, std::remove_const_t<Theirs>>;

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool kSameAbi<OurResult(Ours...), TheirResult(Theirs...)> =
    kSameAbi<OurResult, TheirResult> && (kSameAbi<Ours, Theirs> && ...);  // NOLINT(misc-redundant-expression)

static_assert(kSameAbi<int (*)(const char**), int (*)(const char* const*)>);
static_assert(!kSameAbi<int (*)(int), int (*)(long)> && !kSameAbi<int (*)(int), int (*)(int, int)>);
static_assert(!kSameAbi<int (*)(void*), int (*)(void**)>);

}  // namespace reprise::test

#define STANDS_FOR(ours, theirs)                                                     \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs)); \
  template <>                                                                        \
  constexpr bool reprise::test::kStandsFor<ours, theirs> = true

#define EXPECT_SAME_OFFSET(ours, our_field, theirs, their_field) \
  EXPECT_EQ(offsetof(ours, our_field), offsetof(theirs, their_field))

#define EXPECT_SAME_VALUE(ours, theirs) EXPECT_EQ(static_cast<long>(ours), static_cast<long>(theirs))
