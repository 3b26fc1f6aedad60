#include "driver/cpu/fiber_loan.hpp"

#include <algorithm>
#include <list>
#include <memory>

namespace reprise::driver::cpu {
namespace {

/// The fibers of one host thread. They are reused by a later thread when it exits, because mapping stacks is slow.
struct Crew {
  /// Held during a loan. A single lock for all crews would synchronise all kernels, and hide their races from
  /// ThreadSanitizer.
  std::mutex mutex;
  Fiber::Work work;
  std::deque<Fiber> fibers;
  bool has_thread = false;
};

class Crews {
 public:
  Crew& take() {
    const std::scoped_lock lock{mutex_};
    const auto vacant = std::ranges::find(crews_, false, &Crew::has_thread);
    Crew& crew = vacant != crews_.end() ? *vacant : crews_.emplace_back();
    crew.has_thread = true;
    return crew;
  }

  void give_back(Crew& crew) {
    const std::scoped_lock lock{mutex_};
    crew.has_thread = false;
  }

  /// Returns with the crew locked, so that nobody takes the fibers away again.
  std::unique_lock<std::mutex> grow(Crew& crew, std::size_t count) {
    const std::scoped_lock lock{mutex_};
    make_room(crew, count);
    std::unique_lock loan{crew.mutex};
    for (; crew.fibers.size() < count; ++fiber_count_) crew.fibers.emplace_back(crew.work, crew.fibers);
    return loan;
  }

 private:
  void make_room(const Crew& crew, std::size_t count) {
    for (const bool may_wait : {false, true}) {
      for (Crew& other : crews_) {
        if (fiber_count_ - crew.fibers.size() + count <= kMaxFibers) return;
        if (&other == &crew) continue;
        const auto lock = may_wait ? std::unique_lock{other.mutex} : std::unique_lock{other.mutex, std::try_to_lock};
        if (!lock) continue;
        fiber_count_ -= other.fibers.size();
        other.fibers.clear();
      }
    }
  }

  /// Lock this before a crew's mutex. Changing a crew's number of fibers needs both.
  std::mutex mutex_;
  std::list<Crew> crews_;
  std::size_t fiber_count_ = 0;
};

Crews& crews() {
  static Crews& all = *new Crews;
  return all;
}

Crew& own_crew() {
  thread_local const std::unique_ptr<Crew, void (*)(Crew*)> crew{&crews().take(),
                                                                 [](Crew* ended) { crews().give_back(*ended); }};
  return *crew;
}

}  // namespace

FiberLoan::FiberLoan(std::size_t count, Fiber::Work work) {
  Crew& crew = own_crew();
  lock_ = std::unique_lock{crew.mutex};
  if (crew.fibers.size() < count) {
    lock_.unlock();
    lock_ = crews().grow(crew, count);
  }
  crew.work = work;
  fibers_ = &crew.fibers;
}

}  // namespace reprise::driver::cpu
