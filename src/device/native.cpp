#include "reprise/native.hpp"

#include "device/allocation.hpp"
#include "device/event_state.hpp"
#include "device/stream_state.hpp"

// The calls that take functions and graphs are defined in those layers.
namespace reprise::native {

int ordinal(const Device& device) noexcept { return detail::state_of(device).ordinal; }

void* handle(const Stream& stream) noexcept { return detail::handle_of(stream); }

void* handle(const Event& event) noexcept { return detail::handle_of(event); }

Stream adopt_stream(const Device& device, void* stream, std::shared_ptr<const void> owner) {
  return detail::Internal::make<Stream>(
      std::make_shared<detail::StreamState>(device, static_cast<driver::hipStream_t>(stream), std::move(owner)));
}

Memory adopt_memory(const Device& device, void* address, std::size_t bytes, std::shared_ptr<const void> owner) {
  return detail::borrow(device, address, bytes, std::move(owner));
}

}  // namespace reprise::native
