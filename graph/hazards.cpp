#include "graph/hazards.hpp"

#include <algorithm>

namespace reprise::detail {

Hazards::Ranges::iterator Hazards::split_at(std::uintptr_t address, std::size_t& meetings) {
  const auto next = ranges_.upper_bound(address);
  const auto holder = std::prev(next);
  if (holder->first == address) return holder;
  meetings += holder->second.readers.size();
  return ranges_.emplace_hint(next, address, holder->second);
}

std::vector<std::size_t> Hazards::add(std::span<const Touch> touches) {
  const std::size_t node = has_successor_.size();
  std::vector<std::size_t> dependencies;
  for (const Touch& touch : touches) {
    if (touch.begin == touch.end) continue;
    std::size_t meetings = 0;
    const auto first = split_at(touch.begin, meetings);
    const auto last = split_at(touch.end, meetings);
    for (auto range = first; range != last; ++range) {
      History& history = range->second;
      meetings += touch.writes ? 1 + history.readers.size() : 1;
      if (meetings > kMostMeetings) return add_barrier();
      // The readers already wait for the writer, so an edge from it would be redundant.
      if (touch.writes && !history.readers.empty()) {
        dependencies.insert(dependencies.end(), history.readers.begin(), history.readers.end());
      } else if (history.writer) {
        dependencies.push_back(*history.writer);
      }
      if (!touch.writes) history.readers.push_back(node);
    }
    if (touch.writes) {
      first->second = {.writer = node};
      ranges_.erase(std::next(first), last);
    }
  }
  std::erase(dependencies, node);
  std::ranges::sort(dependencies);
  dependencies.erase(std::unique(dependencies.begin(), dependencies.end()), dependencies.end());
  if (dependencies.empty() && barrier_) dependencies.push_back(*barrier_);
  for (const std::size_t dependency : dependencies) has_successor_[dependency] = true;
  has_successor_.push_back(false);
  return dependencies;
}

std::vector<std::size_t> Hazards::add_barrier() {
  std::vector<std::size_t> dependencies;
  for (std::size_t node = barrier_.value_or(0); node < has_successor_.size(); ++node) {
    if (!has_successor_[node]) dependencies.push_back(node);
  }
  barrier_ = has_successor_.size();
  has_successor_.push_back(false);
  ranges_ = {{0, {}}};
  return dependencies;
}

}  // namespace reprise::detail
