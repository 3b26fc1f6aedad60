#include "tests/support/cost.hpp"

#include <pthread.h>

#include <new>

using reprise::test::cost;

namespace {

void note_lock() {
  if (cost != nullptr) ++cost->locks;
}

}  // namespace

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  if (cost != nullptr) ++cost->allocations;
  return std::malloc(bytes == 0 ? 1 : bytes);
}
void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc{};
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

// The linker sends the library's calls here.
extern "C" {
int __real_pthread_mutex_lock(pthread_mutex_t* lock);
int __real_pthread_rwlock_rdlock(pthread_rwlock_t* lock);
int __real_pthread_rwlock_wrlock(pthread_rwlock_t* lock);
int __wrap_pthread_mutex_lock(pthread_mutex_t* lock) { return note_lock(), __real_pthread_mutex_lock(lock); }
int __wrap_pthread_rwlock_rdlock(pthread_rwlock_t* lock) { return note_lock(), __real_pthread_rwlock_rdlock(lock); }
int __wrap_pthread_rwlock_wrlock(pthread_rwlock_t* lock) { return note_lock(), __real_pthread_rwlock_wrlock(lock); }
}
