#pragma once

#include <gmock/gmock.h>

#include "graph/repro/comparison.hpp"
#include "graph/repro/reader.hpp"
#include "module/compile.hpp"
#include "tests/driver/harness.hpp"

namespace reprise::test {

namespace exported = repro::exported;

/// An exported folder, loaded into new memory on `on`.
class Imported {
 public:
  explicit Imported(const std::filesystem::path& folder, const Device& on = device())
      : graph{exported::Reader::read(folder)}, replayer{graph, bind(on)} {}

  /// Replays it, and returns the whole elements of each range in pinned memory, in the order of their addresses.
  template <class T = unsigned>
  std::vector<T> replayed_pinned() {
    replayer.instantiate();
    replayer.restore();
    replayer.replay();
    std::vector<T> values;
    for (std::size_t index = 0; index < graph.buffers.size(); ++index) {
      if (graph.buffers[index].kind != exported::Buffer::Kind::pinned) continue;
      for (const auto& [offset, value] : graph.buffers[index].ranges) {
        const std::size_t count = value.bytes->size() / sizeof(T);
        values.resize(values.size() + count);
        std::ranges::copy(replayer.read({index, offset}, count * sizeof(T)),
                          reinterpret_cast<char*>(std::span{values}.last(count).data()));
      }
    }
    return values;
  }

  exported::Verdict verdict() { return exported::Comparison{replayer}.judge(); }

  const exported::Case graph;
  exported::Replayer replayer;

 private:
  static std::string bind(const Device& on) {
    detail::state_of(on).activate();
    repro::use_table(detail::state_of(on).hip);
    return target_of(on);
  }
};

inline std::string text_of_file(const std::filesystem::path& path) {
  std::ifstream file{path, std::ios::binary};
  return {std::istreambuf_iterator<char>{file}, {}};
}

}  // namespace reprise::test
