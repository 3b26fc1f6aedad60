#include "runtime/workspace.hpp"

#include <array>
#include <random>

namespace reprise::runtime {

Workspace::Workspace(const Device& owner, std::vector<State::Link> links)
    : device{owner}, state{owner, std::move(links)} {
  status[0] = 0;
}

const Memory& Workspace::random() {
  if (random_.size_bytes() == 0) {
    std::random_device source;
    const std::array<std::uint64_t, 2> words{0, std::uniform_int_distribution<std::uint64_t>{}(source)};
    const Memory memory = Memory::device(device, sizeof words);
    const Stream stream{device};
    stream.upload(std::as_bytes(std::span{words}), memory);
    stream.wait();
    random_ = memory;
  }
  return random_;
}

const Pinned<std::int32_t>& Workspace::stop() {
  if (!has_stop()) (stop_ = {device, 1})[0] = 0;
  return stop_;
}

void Workspace::shrink() {
  on_device.clear();
  pinned.clear();
  outputs.clear();
  state.shrink();
}

}  // namespace reprise::runtime
