#include "ort/active_runs.hpp"

#include <optional>

#include "core/log.hpp"

namespace reprise::ort {
namespace {

/// ONNX Runtime writes the flag from another thread, as a plain bool.
__attribute__((no_sanitize("thread"))) bool is_set(const volatile unsigned char* flag) { return *flag != 0; }

const unsigned char* bytes_in(const OrtRunOptions* options) { return reinterpret_cast<const unsigned char*>(options); }

/// The API can set the flag but not read it, so we look for the byte that it sets.
std::optional<std::size_t> find_flag() {
  constexpr std::size_t kMostBytes = 64;
  Ort::RunOptions options;
  for (std::size_t offset = 0; offset < kMostBytes; ++offset) {
    if (is_set(bytes_in(options.UnsetTerminate()) + offset)) continue;
    if (is_set(bytes_in(options.SetTerminate()) + offset)) return offset;
  }
  log::warning("with this ONNX Runtime, RunOptions.terminate takes effect only between Reprise's partitions");
  return std::nullopt;
}

}  // namespace

SlotList<ActiveRuns::Run>::Slot* ActiveRuns::own_run() const {
  return runs_.find([own = std::this_thread::get_id()](const Run& run) { return run.thread == own; });
}

void ActiveRuns::begin(const OrtRunOptions* options) {
  static const std::optional<std::size_t> offset = find_flag();
  if (!offset) return;
  Run& run = runs_.take();
  run.thread = std::this_thread::get_id();
  run.flag = bytes_in(options) + *offset;
}

void ActiveRuns::end() {
  auto* run = own_run();
  if (run == nullptr) return;
  run->flag = nullptr;
  // The options may be freed as soon as we return.
  while (readers_ != 0) std::this_thread::yield();
  run->thread = std::thread::id{};
  run->is_taken = false;
}

bool ActiveRuns::is_terminated() const {
  if (const Run* run = own_run()) return is_set(run->flag);
  bool has_runs = false;
  ++readers_;
  const Run* going_on = runs_.find([&](const Run& run) {
    const unsigned char* flag = run.flag;
    has_runs = has_runs || flag != nullptr;
    return flag != nullptr && !is_set(flag);
  });
  --readers_;
  return has_runs && going_on == nullptr;
}

}  // namespace reprise::ort
