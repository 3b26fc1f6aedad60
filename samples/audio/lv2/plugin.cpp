// The LV2 side of the plugin: its ports, messages and state. Every feature of the host is optional.
#include <lv2/atom/forge.h>
#include <lv2/buf-size/buf-size.h>
#include <lv2/core/lv2_util.h>
#include <lv2/log/logger.h>
#include <lv2/options/options.h>
#include <lv2/patch/patch.h>
#include <lv2/state/state.h>
#include <lv2/worker/worker.h>

#include <array>
#include <cmath>
#include <cstring>

#include "lv2/player.hpp"

namespace audio::lv2 {
namespace {

using Features = const LV2_Feature* const*;

constexpr const char* kMonoUri = "urn:reprise:audio:mono";
constexpr const char* kStereoUri = "urn:reprise:audio:stereo";
constexpr std::int32_t kStateVersion = 1;
/// A late block holds the host up, as any slow plugin does, and so a render is never wrong. Only a device that has hung
/// is given up.
constexpr std::chrono::seconds kPatience{2};

/// The audio ports follow, as an input and an output for each channel.
enum Port : std::uint32_t { kControl, kNotify, kInputGain, kOutputGain, kLatency, kCondition, kFirstAudio };

template <class T>
T* feature(Features features, const char* uri) {
  return static_cast<T*>(lv2_features_data(features, uri));
}

struct Uris {
  LV2_URID operator()(const char* uri) const { return map != nullptr ? map->map(map->handle, uri) : 0; }

  struct File {
    LV2_URID key;
    std::string ChainFiles::*member;
  };

  LV2_URID_Map* map;
  LV2_URID get = (*this)(LV2_PATCH__Get);
  LV2_URID set = (*this)(LV2_PATCH__Set);
  LV2_URID property = (*this)(LV2_PATCH__property);
  LV2_URID value = (*this)(LV2_PATCH__value);
  LV2_URID changed = (*this)(LV2_STATE__StateChanged);
  LV2_URID status = (*this)("urn:reprise:audio#status");
  LV2_URID version = (*this)("urn:reprise:audio#version");
  std::array<File, 3> files{{{(*this)("urn:reprise:audio#chain"), &ChainFiles::chain},
                             {(*this)("urn:reprise:audio#model"), &ChainFiles::model},
                             {(*this)("urn:reprise:audio#response"), &ChainFiles::response}}};
};

/// Only a host that promises calls of one size is served without a block of latency.
EngineOptions options_for(Features features, const Uris& uris) {
  EngineOptions options{.irregular = true, .patience = kPatience};
  bool is_fixed = false;
  for (Features each = features; each != nullptr && *each != nullptr; ++each)
    is_fixed = is_fixed || std::strcmp((*each)->URI, LV2_BUF_SIZE__fixedBlockLength) == 0;
  const auto* option = feature<const LV2_Options_Option>(features, LV2_OPTIONS__options);
  int period = 0;
  for (; is_fixed && option != nullptr && option->key != 0; ++option) {
    const bool is_length = option->key == uris(LV2_BUF_SIZE__nominalBlockLength) ||
                           (period == 0 && option->key == uris(LV2_BUF_SIZE__maxBlockLength));
    if (is_length && option->type == uris(LV2_ATOM__Int)) std::memcpy(&period, option->value, sizeof period);
  }
  for (int block = std::min(period, kMostBlock); block >= kLeastBlock && options.irregular; --block) {
    if (period % block == 0) options = {.block = block, .patience = kPatience};
  }
  return options;
}

/// Turns a path into the form that a state stores, or back.
class PathMap {
 public:
  explicit PathMap(Features features)
      : map_{feature<LV2_State_Map_Path>(features, LV2_STATE__mapPath)},
        free_{feature<LV2_State_Free_Path>(features, LV2_STATE__freePath)} {}

  std::string stored(const std::string& path) const {
    return map_ != nullptr ? owned(map_->abstract_path(map_->handle, path.c_str()), path) : path;
  }
  std::string absolute(const std::string& path) const {
    return map_ != nullptr ? owned(map_->absolute_path(map_->handle, path.c_str()), path) : path;
  }

 private:
  std::string owned(char* text, const std::string& otherwise) const {
    if (text == nullptr) return otherwise;
    std::string copy = text;
    free_ != nullptr ? free_->free_path(free_->handle, text) : std::free(text);
    return copy;
  }

  LV2_State_Map_Path* map_;
  LV2_State_Free_Path* free_;
};

std::string text_in(const void* bytes, std::size_t size) {
  const auto* text = static_cast<const char*>(bytes);
  return {text, ::strnlen(text, size)};
}

class Plugin {
 public:
  Plugin(int rate, int channels, Features features)
      : rate_{rate},
        uris_{feature<LV2_URID_Map>(features, LV2_URID__map)},
        worker_{feature<LV2_Worker_Schedule>(features, LV2_WORKER__schedule)},
        options_{options_for(features, uris_)},
        loader_{rate, channels, options_, [this](const std::string& line, bool is_error) { log(line, is_error); }},
        player_{loader_, rate, channels, options_.block} {
    lv2_log_logger_init(&logger_, uris_.map, feature<LV2_Log_Log>(features, LV2_LOG__log));
    if (uris_.map != nullptr) lv2_atom_forge_init(&forge_, uris_.map);
    if (uris_.map == nullptr || worker_ == nullptr)
      log("this host lacks urid:map or worker:schedule, so no file can be chosen while it runs", false);
  }

  void connect(std::uint32_t port, void* data) {
    if (port < ports_.size()) ports_[port] = data;
  }

  void activate() { player_.restart(); }

  void run(std::uint32_t frames) {
    read_messages();
    const std::array in{port<float>(kFirstAudio), port<float>(kFirstAudio + 2)};
    const std::array out{port<float>(kFirstAudio + 1), port<float>(kFirstAudio + 3)};
    player_.play(in.data(), out.data(), frames, control(kInputGain), control(kOutputGain));
    report(kLatency, player_.latency());
    report(kCondition, static_cast<int>(player_.preset().condition));
    write_messages();
    since_tidy_ += frames;
    if (player_.take_wish_to_tidy() || since_tidy_ >= rate_) {
      since_tidy_ = 0;
      schedule(LV2_Atom{});
    }
  }

  /// Takes a patch:Set, or an empty atom that asks for tidying.
  void work(const void* data, std::uint32_t size) {
    // The host's queue need not keep an atom aligned.
    std::vector<std::uint64_t> words(size / sizeof(std::uint64_t) + 2);
    std::memcpy(words.data(), data, size);
    const auto* message = reinterpret_cast<const LV2_Atom_Object*>(words.data());
    if (message->atom.size == 0) return loader_.tidy();
    const LV2_Atom* property = nullptr;
    const LV2_Atom* value = nullptr;
    lv2_atom_object_get(message, uris_.property, &property, uris_.value, &value, 0);
    if (property == nullptr || property->type != forge_.URID || value == nullptr) return;
    for (const auto& [key, member] : uris_.files) {
      if (key != reinterpret_cast<const LV2_Atom_URID*>(property)->body) continue;
      if (value->type != forge_.Path && value->type != forge_.String)
        return log("a file must be given as a path", true);
      loader_.load(member, text_in(LV2_ATOM_BODY_CONST(value), value->size));
      has_changed_ = true;
    }
  }

  LV2_State_Status save(LV2_State_Store_Function store, LV2_State_Handle handle, Features features) const {
    constexpr std::uint32_t kFlags = LV2_STATE_IS_POD | LV2_STATE_IS_PORTABLE;
    if (uris_.map == nullptr) return LV2_STATE_ERR_NO_FEATURE;
    const ChainFiles files = loader_.files();
    LV2_State_Status status = store(handle, uris_.version, &kStateVersion, sizeof kStateVersion, forge_.Int, kFlags);
    for (const auto& [key, member] : uris_.files) {
      if (status != LV2_STATE_SUCCESS || (files.*member).empty()) continue;
      const std::string path = PathMap{features}.stored(files.*member);
      status = store(handle, key, path.c_str(), path.size() + 1, forge_.Path, kFlags);
    }
    return status;
  }

  /// Loads on the calling thread, so that a render which follows at once has the files from its first sample. The audio
  /// thread may run meanwhile.
  LV2_State_Status restore(LV2_State_Retrieve_Function retrieve, LV2_State_Handle handle, Features features) {
    if (uris_.map == nullptr) return LV2_STATE_ERR_NO_FEATURE;
    std::size_t size = 0;
    std::uint32_t type = 0;
    std::uint32_t flags = 0;
    ChainFiles files;
    for (const auto& [key, member] : uris_.files) {
      const void* value = retrieve(handle, key, &size, &type, &flags);
      if (value == nullptr) continue;
      if (type != forge_.Path && type != forge_.String) {
        loader_.refuse(files, "the saved state has a file that is not a path");
        return LV2_STATE_ERR_BAD_TYPE;
      }
      if (const std::string path = text_in(value, size); !path.empty())
        files.*member = PathMap{features}.absolute(path);
    }
    std::int32_t version = kStateVersion;
    const void* value = retrieve(handle, uris_.version, &size, &type, &flags);
    if (value != nullptr && type == forge_.Int && size == sizeof version) std::memcpy(&version, value, size);
    if (version > kStateVersion) {
      loader_.refuse(files,
                     fmt::format("the saved state has version {}, and needs a later release of Reprise", version));
      return LV2_STATE_ERR_UNKNOWN;
    }
    loader_.load(files);
    return LV2_STATE_SUCCESS;
  }

 private:
  template <class T>
  T* port(std::uint32_t index) const {
    return static_cast<T*>(ports_[index]);
  }
  float control(Port index) const { return ports_[index] != nullptr ? *port<float>(index) : 0; }
  void report(Port index, int value) const {
    if (ports_[index] != nullptr) *port<float>(index) = static_cast<float>(value);
  }

  void log(const std::string& line, bool is_error) {
    (is_error ? lv2_log_error : lv2_log_note)(&logger_, "Reprise: %s\n", line.c_str());
  }

  void schedule(const LV2_Atom& atom) const {
    if (worker_ != nullptr) worker_->schedule_work(worker_->handle, lv2_atom_total_size(&atom), &atom);
  }

  void read_messages() {
    if (uris_.map == nullptr || ports_[kControl] == nullptr) return;
    LV2_ATOM_SEQUENCE_FOREACH(port<const LV2_Atom_Sequence>(kControl), event) {
      if (!lv2_atom_forge_is_object_type(&forge_, event->body.type) || event->body.size < sizeof(LV2_Atom_Object_Body))
        continue;
      const LV2_URID type = reinterpret_cast<const LV2_Atom_Object*>(&event->body)->body.otype;
      if (type == uris_.set) schedule(event->body);
      if (type == uris_.get) told_ = 0;
    }
  }

  /// False if the host's buffer has no room for it.
  bool write_message(LV2_URID type, LV2_URID key = 0, LV2_URID value_type = 0, std::string_view text = {}) {
    constexpr std::size_t kFraming = 96;
    if (forge_.offset + kFraming + text.size() > forge_.size) return false;
    LV2_Atom_Forge_Frame frame;
    lv2_atom_forge_frame_time(&forge_, 0);
    lv2_atom_forge_object(&forge_, &frame, 0, type);
    if (key != 0) {
      lv2_atom_forge_key(&forge_, uris_.property);
      lv2_atom_forge_urid(&forge_, key);
      lv2_atom_forge_key(&forge_, uris_.value);
      lv2_atom_forge_typed_string(&forge_, value_type, text.data(), text.size());
    }
    lv2_atom_forge_pop(&forge_, &frame);
    return true;
  }

  /// Tells the host the files and the status. What does not fit waits for the next call.
  void write_messages() {
    auto* sequence = port<LV2_Atom_Sequence>(kNotify);
    if (uris_.map == nullptr || sequence == nullptr) return;
    lv2_atom_forge_set_buffer(&forge_, reinterpret_cast<std::uint8_t*>(sequence), sequence->atom.size);
    LV2_Atom_Forge_Frame frame;
    if (lv2_atom_forge_sequence_head(&forge_, &frame, 0) == 0) return;
    const Preset& preset = player_.preset();
    if (std::exchange(shown_, &preset) != &preset) told_ = 0;
    for (; told_ < uris_.files.size(); ++told_) {
      if (!write_message(uris_.set, uris_.files[told_].key, forge_.Path, preset.files.*uris_.files[told_].member))
        break;
    }
    if (told_ == uris_.files.size() && write_message(uris_.set, uris_.status, forge_.String, preset.status)) ++told_;
    if (has_changed_.exchange(false) && !write_message(uris_.changed)) has_changed_ = true;
    lv2_atom_forge_pop(&forge_, &frame);
  }

  std::int64_t rate_;
  Uris uris_;
  LV2_Worker_Schedule* worker_;
  EngineOptions options_;
  LV2_Log_Logger logger_{};
  LV2_Atom_Forge forge_{};
  Loader loader_;
  Player player_;
  std::array<void*, kFirstAudio + 2 * kMostPluginChannels> ports_{};
  const Preset* shown_ = nullptr;
  std::size_t told_ = 0;  ///< How many of the files, and then the status, the host has been sent.
  std::int64_t since_tidy_ = 0;
  std::atomic<bool> has_changed_ = false;
};

Plugin& plugin(LV2_Handle handle) { return *static_cast<Plugin*>(handle); }

/// No exception may reach the host.
template <class Result, class Call>
Result guarded(Result otherwise, const Call& call) noexcept try {
  return call();
} catch (...) {
  return otherwise;
}

LV2_Handle instantiate(const LV2_Descriptor* descriptor, double rate, const char* /*bundle*/, Features features) {
  const int channels = std::strcmp(descriptor->URI, kMonoUri) == 0 ? 1 : 2;
  return guarded<LV2_Handle>(nullptr, [&] {
    return new Plugin{static_cast<int>(std::lround(rate)), channels, features};
  });
}

const void* extension_data(const char* uri) {
  static constexpr LV2_Worker_Interface kWorker{
      [](LV2_Handle self, LV2_Worker_Respond_Function, LV2_Worker_Respond_Handle, std::uint32_t size,
         const void* data) {
        return guarded(LV2_WORKER_ERR_UNKNOWN, [&] { return plugin(self).work(data, size), LV2_WORKER_SUCCESS; });
      },
      [](LV2_Handle, std::uint32_t, const void*) { return LV2_WORKER_SUCCESS; }, nullptr};
  static constexpr LV2_State_Interface kState{
      [](LV2_Handle self, LV2_State_Store_Function store, LV2_State_Handle handle, std::uint32_t, Features features) {
        return guarded(LV2_STATE_ERR_UNKNOWN, [&] { return plugin(self).save(store, handle, features); });
      },
      [](LV2_Handle self, LV2_State_Retrieve_Function retrieve, LV2_State_Handle handle, std::uint32_t,
         Features features) {
        return guarded(LV2_STATE_ERR_UNKNOWN, [&] { return plugin(self).restore(retrieve, handle, features); });
      }};
  if (std::strcmp(uri, LV2_WORKER__interface) == 0) return &kWorker;
  return std::strcmp(uri, LV2_STATE__interface) == 0 ? &kState : nullptr;
}

constexpr LV2_Descriptor descriptor_for(const char* uri) {
  return {uri,
          instantiate,
          [](LV2_Handle self, std::uint32_t port, void* data) { plugin(self).connect(port, data); },
          [](LV2_Handle self) { plugin(self).activate(); },
          [](LV2_Handle self, std::uint32_t frames) { plugin(self).run(frames); },
          nullptr,
          [](LV2_Handle self) { delete &plugin(self); },
          extension_data};
}

constexpr std::array kDescriptors{descriptor_for(kMonoUri), descriptor_for(kStereoUri)};

}  // namespace
}  // namespace audio::lv2

LV2_SYMBOL_EXPORT const LV2_Descriptor* lv2_descriptor(std::uint32_t index) {
  return index < audio::lv2::kDescriptors.size() ? &audio::lv2::kDescriptors[index] : nullptr;
}
