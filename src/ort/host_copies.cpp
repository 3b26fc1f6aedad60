#include "ort/host_copies.hpp"

#include <algorithm>

namespace reprise::ort {

void HostCopies::begin_run() {
  const std::scoped_lock lock{mutex_};
  runs_[std::this_thread::get_id()].clear();
}

void HostCopies::end_run() {
  const std::scoped_lock lock{mutex_};
  runs_.erase(std::this_thread::get_id());
}

void HostCopies::forget(const void* address, std::size_t bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(address);
  const std::scoped_lock lock{mutex_};
  for (auto& [thread, copies] : runs_) {
    auto copy = copies.lower_bound(first - std::min(first, kMostBytes));
    while (copy != copies.end() && copy->first < first + bytes)
      copy = copy->first + copy->second.size() > first ? copies.erase(copy) : std::next(copy);
  }
}

void HostCopies::note(const void* address, std::span<const std::byte> content) {
  forget(address, content.size());
  if (content.empty() || content.size() > kMostBytes) return;
  const std::scoped_lock lock{mutex_};
  if (const auto run = runs_.find(std::this_thread::get_id()); run != runs_.end())
    run->second[reinterpret_cast<std::uintptr_t>(address)].assign(content.begin(), content.end());
}

bool HostCopies::recall(const void* address, std::span<std::byte> content) const {
  if (content.empty()) return true;
  const std::scoped_lock lock{mutex_};
  const auto run = runs_.find(std::this_thread::get_id());
  if (run == runs_.end()) return false;
  const auto copy = run->second.find(reinterpret_cast<std::uintptr_t>(address));
  if (copy == run->second.end() || copy->second.size() != content.size()) return false;
  std::ranges::copy(copy->second, content.begin());
  return true;
}

}  // namespace reprise::ort
