// <cassert>. Like the C library's, it has no include guard, and reads NDEBUG each time.
#include <reprise/fallback.h>

#undef assert
#if defined(NDEBUG)
#define assert(...) static_cast<void>(0)
#elif defined(__REPRISE_CPU__)
#define __REPRISE_QUOTE(text) #text
#define __REPRISE_PLACE(line) __FILE__ ":" __REPRISE_QUOTE(line)
#define assert(...)                     \
  ((__VA_ARGS__) ? static_cast<void>(0) \
                 : ::__reprise::fail(__REPRISE_PLACE(__LINE__) ": the assertion `" #__VA_ARGS__ "` failed"))
#elif defined(__CUDACC_RTC__)
#define assert(...) ((__VA_ARGS__) ? static_cast<void>(0) : __assertfail(#__VA_ARGS__, __FILE__, __LINE__, __func__, 1))
#else
#define assert(...) ((__VA_ARGS__) ? static_cast<void>(0) : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, __func__))
#endif
