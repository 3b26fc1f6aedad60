#pragma once

#include <memory>

#include "driver/cpu/graph.hpp"

// Stream capture. A call that a GPU's driver forbids during a capture is refused, and invalidates the capture. Safe
// from any thread.
namespace reprise::driver::cpu::capture {

void begin(const Stream& stream, hipStreamCaptureMode mode);
std::unique_ptr<Graph> end(const Stream& stream);
hipStreamCaptureStatus status(const Stream& stream);

/// Returns true if a capture recorded the work, and the stream must then not run it. Events become edges.
bool take(const Stream& stream, const Work& work);

/// For the calls that a capturing stream, or an event recorded in one, does not allow.
void refuse_on(const Stream& stream);
void refuse_on(const Event& event);
/// For the calls that the capture modes govern: allocating, freeing and waiting.
void refuse_unsafe_call();
/// The calling thread's mode.
hipStreamCaptureMode& thread_mode();

/// For a stream or an event that is about to be destroyed.
void forget(const void* object);

}  // namespace reprise::driver::cpu::capture
