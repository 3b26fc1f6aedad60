#include "driver/cpu/capture.hpp"

#include <algorithm>
#include <atomic>
#include <map>

#include "driver/cpu/failure.hpp"

namespace reprise::driver::cpu::capture {
namespace {

struct Capture {
  const Stream* origin;
  hipStreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  bool is_spoilt = false;

  [[noreturn]] void spoil(hipError_t status) {
    is_spoilt = true;
    throw Failure{status};
  }
};

/// The position of a stream or an event in a capture: its next work depends on these nodes.
struct Place {
  std::shared_ptr<Capture> capture;
  std::vector<hipGraphNode_t> nodes;
};

// Lets every call skip the lock while nothing is captured.
std::atomic<int> open_captures = 0;

/// Locked access to the capture positions of all streams and events.
class Places {
 public:
  Place* find(const void* object) {
    const auto found = all().find(object);
    return found == all().end() ? nullptr : &found->second;
  }

  void close(const std::shared_ptr<Capture>& capture) {
    std::erase_if(all(), [&](const auto& entry) { return entry.second.capture == capture; });
    --open_captures;
  }

  /// Made on first use, since a program's static objects may come before the library's.
  static std::map<const void*, Place>& all() {
    static auto& places = *new std::map<const void*, Place>;
    return places;
  }

 private:
  static inline std::mutex mutex_;
  std::scoped_lock<std::mutex> lock_{mutex_};
};

bool all_lead_to(const Graph& graph, const std::vector<hipGraphNode_t>& ends) {
  std::vector<bool> leads(graph.nodes().size());
  for (hipGraphNode_t end : ends) leads[as<Node>(end).index] = true;
  for (std::size_t index = leads.size(); index-- > 0;) {
    if (!leads[index]) return false;
    for (const std::size_t dependency : graph.nodes()[index].dependencies) leads[dependency] = true;
  }
  return true;
}

void join(Place& place, const Place& event) {
  if (place.capture != event.capture) place.capture->spoil(hipErrorStreamCaptureIsolation);
  for (hipGraphNode_t node : event.nodes) {
    if (std::ranges::find(place.nodes, node) == place.nodes.end()) place.nodes.push_back(node);
  }
}

void refuse(const void* object, hipError_t status) {
  if (open_captures == 0) return;
  if (Places places; Place* place = places.find(object)) place->capture->spoil(status);
}

}  // namespace

void begin(const Stream& stream, hipStreamCaptureMode mode) {
  require(mode >= hipStreamCaptureModeGlobal && mode <= hipStreamCaptureModeRelaxed);
  Places places;
  require(places.find(&stream) == nullptr, hipErrorIllegalState);
  Places::all()[&stream].capture = std::make_shared<Capture>(Capture{&stream, mode});
  ++open_captures;
}

std::unique_ptr<Graph> end(const Stream& stream) {
  Places places;
  require(places.find(&stream) != nullptr, hipErrorIllegalState);
  const Place place = *places.find(&stream);
  if (place.capture->origin != &stream) place.capture->spoil(hipErrorStreamCaptureUnmatched);
  places.close(place.capture);
  require(!place.capture->is_spoilt, hipErrorStreamCaptureInvalidated);
  require(all_lead_to(*place.capture->graph, place.nodes), hipErrorStreamCaptureUnjoined);
  return std::move(place.capture->graph);
}

hipStreamCaptureStatus status(const Stream& stream) {
  if (open_captures == 0) return hipStreamCaptureStatusNone;
  Places places;
  const Place* place = places.find(&stream);
  if (place == nullptr) return hipStreamCaptureStatusNone;
  return place->capture->is_spoilt ? hipStreamCaptureStatusInvalidated : hipStreamCaptureStatusActive;
}

bool take(const Stream& stream, const Work& work) {
  if (open_captures == 0) return false;
  Places places;
  Place* place = places.find(&stream);
  require(place == nullptr || !place->capture->is_spoilt, hipErrorStreamCaptureInvalidated);
  if (const auto* record = std::get_if<EventRecord>(&work)) {
    Places::all().erase(record->event);
    if (place != nullptr) Places::all()[record->event] = *place;
  } else if (const auto* wait = std::get_if<EventWait>(&work)) {
    if (const Place* event = places.find(wait->event)) {
      place = &Places::all().try_emplace(&stream, *event).first->second;
      join(*place, *event);
    } else if (place != nullptr && wait->event->marker().progress != nullptr) {
      place->capture->spoil(hipErrorStreamCaptureIsolation);
    }
  } else if (place != nullptr) {
    place->nodes = {place->capture->graph->add(place->nodes, work)};
  }
  return place != nullptr;
}

void refuse_on(const Stream& stream) { refuse(&stream, hipErrorStreamCaptureUnsupported); }

void refuse_on(const Event& event) { refuse(&event, hipErrorCapturedEvent); }

void refuse_unsafe_call() {
  if (open_captures == 0 || thread_mode() == hipStreamCaptureModeRelaxed) return;
  const Places places;
  for (const auto& [object, place] : Places::all()) {
    Capture& capture = *place.capture;
    const bool forbids = capture.thread == std::this_thread::get_id()
                             ? capture.mode != hipStreamCaptureModeRelaxed
                             : capture.mode == hipStreamCaptureModeGlobal && thread_mode() == capture.mode;
    if (forbids) capture.spoil(hipErrorStreamCaptureUnsupported);
  }
}

hipStreamCaptureMode& thread_mode() {
  thread_local hipStreamCaptureMode mode = hipStreamCaptureModeGlobal;
  return mode;
}

void forget(const void* object) {
  if (open_captures == 0) return;
  Places places;
  if (const Place* place = places.find(object); place != nullptr && place->capture->origin == object) {
    places.close(std::shared_ptr{place->capture});
  }
  Places::all().erase(object);
}

}  // namespace reprise::driver::cpu::capture
