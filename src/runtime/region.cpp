#include "runtime/region.hpp"

#include <algorithm>
#include <utility>

#include "compiler/schedule/schedule.hpp"
#include "core/shape.hpp"
#include "reprise/error.hpp"

namespace reprise::runtime {

Memory Region::Cursor::take(std::size_t bytes) {
  constexpr std::size_t kLeastChunk = 16 << 10;
  constexpr std::size_t kMostSpare = 4 << 20;
  if (bytes == 0) return {};
  const auto padded = static_cast<std::size_t>(round_up(static_cast<std::int64_t>(bytes), compiler::kBufferAlignment));
  std::vector<Memory>& chunks = region_->chunks_;
  bool has_outgrown = false;
  for (; chunk_ < chunks.size() && offset_ + padded > chunks[chunk_].size_bytes(); ++chunk_, offset_ = 0)
    has_outgrown = has_outgrown || offset_ == 0;
  if (chunk_ == chunks.size()) {
    // A request that outgrew a chunk will probably grow again, and an allocation takes far longer than a run.
    const std::size_t size =
        std::max(has_outgrown ? 2 * padded : padded, std::clamp(region_->total_, kLeastChunk, kMostSpare));
    chunks.push_back(allocate_with_spare(region_->allocate_, region_->device_, padded, size));
    region_->total_ += chunks.back().size_bytes();
  }
  return chunks[chunk_].slice(std::exchange(offset_, offset_ + padded), bytes);
}

Memory allocate_with_spare(Region::Allocate allocate, const Device& device, std::size_t needed, std::size_t wanted) {
  try {
    return allocate(device, wanted);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory || wanted == needed) throw;
    return allocate(device, needed);
  }
}

}  // namespace reprise::runtime
