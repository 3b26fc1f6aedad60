#pragma once

#include <lilv/lilv.h>
#include <lv2/atom/forge.h>
#include <lv2/buf-size/buf-size.h>
#include <lv2/log/log.h>
#include <lv2/options/options.h>
#include <lv2/patch/patch.h>
#include <lv2/state/state.h>
#include <lv2/worker/worker.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "signal.hpp"

namespace audio {

inline std::filesystem::path build_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

/// A host on lilv, which finds the built plugin and its ports as any host does. Its worker runs when it is told to.
class Lv2Host {
 public:
  struct Options {
    std::string kind = "mono";
    int rate = 48000;
    int period = 64;  ///< Zero promises no fixed length.
    /// In place of the built plugin's code.
    const LV2_Descriptor* descriptor = nullptr;
  };

  explicit Lv2Host(const Options& options) : period_{options.period} {
    const std::string bundle = build_folder() / "lib/lv2/reprise.lv2/";
    lilv_world_load_bundle(world_.get(),
                           Node{lilv_new_file_uri(world_.get(), nullptr, bundle.c_str()), lilv_node_free}.get());
    const Node uri{lilv_new_uri(world_.get(), ("urn:reprise:audio:" + options.kind).c_str()), lilv_node_free};
    plugin_ = lilv_plugins_get_by_uri(lilv_world_get_all_plugins(world_.get()), uri.get());
    if (plugin_ == nullptr || !lilv_plugin_verify(plugin_)) throw std::runtime_error{"lilv finds no valid plugin"};
    for (const LV2_Feature& feature : features_) list_.push_back(&feature);
    if (period_ == 0) list_.pop_back();
    list_.push_back(nullptr);
    if (const LV2_Descriptor* own = options.descriptor) {
      own_ = {own, own->instantiate(own, options.rate, bundle.c_str(), list_.data()), nullptr};
    } else {
      instance_ = lilv_plugin_instantiate(plugin_, options.rate, list_.data());
    }
    lv2_atom_forge_init(&forge_, &map_);
    for (auto& [symbol, value] : controls) lilv_instance_connect_port(instance_, index_of(symbol), &value);
    lilv_instance_connect_port(instance_, index_of("control"), control_.data());
    lilv_instance_connect_port(instance_, index_of("notify"), notify_.data());
    for (const char* side : options.kind == "mono" ? std::vector{""} : std::vector{"_left", "_right"})
      audio_.emplace_back(index_of(std::string{"in"} + side), index_of(std::string{"out"} + side));
    jobs_.reserve(1 << 16);
    clear_control();
    activate();
  }
  Lv2Host(const Lv2Host&) = delete;
  Lv2Host& operator=(const Lv2Host&) = delete;
  ~Lv2Host() { instance_ == &own_ ? own_.lv2_descriptor->cleanup(own_.lv2_handle) : lilv_instance_free(instance_); }

  void activate() { lilv_instance_activate(instance_); }
  float latency() const {
    const bool is_declared =
        lilv_plugin_has_latency(plugin_) && lilv_plugin_get_latency_port_index(plugin_) == index_of("latency");
    return is_declared ? controls.at("latency") : -1;
  }

  /// Queues a patch:Set for the next call, or a patch:Get if there is no parameter.
  void send(const std::string& parameter = {}, const std::string& path = {}) {
    LV2_Atom_Forge_Frame frame;
    lv2_atom_forge_frame_time(&forge_, 0);
    lv2_atom_forge_object(&forge_, &frame, 0, id(parameter.empty() ? LV2_PATCH__Get : LV2_PATCH__Set));
    if (!parameter.empty()) {
      lv2_atom_forge_key(&forge_, id(LV2_PATCH__property));
      lv2_atom_forge_urid(&forge_, id("urn:reprise:audio#" + parameter));
      lv2_atom_forge_key(&forge_, id(LV2_PATCH__value));
      lv2_atom_forge_path(&forge_, path.data(), path.size());
    }
    lv2_atom_forge_pop(&forge_, &frame);
  }

  /// One call of the plugin, in place. The host itself allocates nothing here.
  void run(Signal& sound, std::size_t first, std::size_t frames) {
    for (int channel = 0; const auto& [in, out] : audio_) {
      lilv_instance_connect_port(instance_, in, sound.channel(channel) + first);
      lilv_instance_connect_port(instance_, out, sound.channel(channel++) + first);
    }
    *reinterpret_cast<LV2_Atom*>(notify_.data()) = {sizeof notify_ - sizeof(LV2_Atom), forge_.Chunk};
    lilv_instance_run(instance_, frames);
    clear_control();
  }

  /// Reads the last call's messages, and does the work that it scheduled.
  void serve() {
    LV2_ATOM_SEQUENCE_FOREACH(reinterpret_cast<const LV2_Atom_Sequence*>(notify_.data()), event) {
      const auto* message = reinterpret_cast<const LV2_Atom_Object*>(&event->body);
      const LV2_Atom_URID* property = nullptr;
      const LV2_Atom* value = nullptr;
      lv2_atom_object_get(message, id(LV2_PATCH__property), &property, id(LV2_PATCH__value), &value, 0);
      const std::string& name = uris_.at((property != nullptr ? property->body : message->body.otype) - 1);
      told[name.substr(name.find('#') + 1)] =
          value != nullptr ? static_cast<const char*>(LV2_ATOM_BODY_CONST(value)) : "";
    }
    const auto* worker =
        static_cast<const LV2_Worker_Interface*>(lilv_instance_get_extension_data(instance_, LV2_WORKER__interface));
    for (std::size_t at = 0; at < jobs_.size();) {
      const std::uint32_t size = lv2_atom_total_size(reinterpret_cast<const LV2_Atom*>(&jobs_[at]));
      worker->work(instance_->lv2_handle, nullptr, nullptr, size, &jobs_[at]);
      at += lv2_atom_pad_size(size);
    }
    jobs_.clear();
  }

  /// In calls of the sizes in `split`, over and over.
  Signal play(Signal sound, const std::vector<std::size_t>& split = {64}) {
    for (std::size_t call = 0, first = 0; first < sound.frames; ++call) {
      const std::size_t frames = std::min(split[call % split.size()], sound.frames - first);
      run(sound, first, frames);
      serve();
      first += frames;
    }
    return sound;
  }

  /// Chooses a file before any sound has been played.
  void choose(const std::string& parameter, const std::string& path) {
    Signal nothing{2, 1};
    send(parameter, path);
    for (int call = 0; call < 2; ++call) run(nothing, 0, 0), serve();
  }

  /// Writes state.ttl into `folder`, with links to the files, as a session does.
  void save(const std::filesystem::path& folder) {
    const State state{lilv_state_new_from_instance(plugin_, instance_, &map_, nullptr, folder.c_str(), folder.c_str(),
                                                   folder.c_str(), nullptr, nullptr, LV2_STATE_IS_POD, list_.data()),
                      lilv_state_free};
    lilv_state_save(world_.get(), &map_, &unmap_, state.get(), nullptr, folder.c_str(), "state.ttl");
  }

  void restore(const std::filesystem::path& folder) {
    const State state{lilv_state_new_from_file(world_.get(), &map_, nullptr, (folder / "state.ttl").c_str()),
                      lilv_state_free};
    if (!state) throw std::runtime_error{"lilv cannot read the state"};
    lilv_state_restore(state.get(), instance_, nullptr, nullptr, 0, list_.data());
  }

  std::map<std::string, float> controls{{"input_gain", 0}, {"output_gain", 0}, {"latency", -1}, {"condition", -1}};
  std::map<std::string, std::string> told;  ///< The latest value of each parameter.
  std::string log;

 private:
  using Node = std::unique_ptr<LilvNode, void (*)(LilvNode*)>;
  using State = std::unique_ptr<LilvState, void (*)(LilvState*)>;

  static Lv2Host& of(void* self) { return *static_cast<Lv2Host*>(self); }

  LV2_URID id(const std::string& uri) {
    if (std::ranges::count(uris_, uri) == 0) uris_.push_back(uri);
    return std::ranges::find(uris_, uri) - uris_.begin() + 1;
  }

  std::uint32_t index_of(const std::string& symbol) const {
    const Node name{lilv_new_string(world_.get(), symbol.c_str()), lilv_node_free};
    return lilv_port_get_index(plugin_, lilv_plugin_get_port_by_symbol(plugin_, name.get()));
  }

  void clear_control() {
    lv2_atom_forge_set_buffer(&forge_, reinterpret_cast<std::uint8_t*>(control_.data()), sizeof control_);
    lv2_atom_forge_sequence_head(&forge_, &sequence_, 0);
  }

  static LV2_Worker_Status schedule(void* self, std::uint32_t size, const void* data) {
    std::vector<char>& jobs = of(self).jobs_;
    jobs.insert(jobs.end(), static_cast<const char*>(data), static_cast<const char*>(data) + size);
    jobs.resize(lv2_atom_pad_size(jobs.size()));
    return LV2_WORKER_SUCCESS;
  }

  static int print(void* self, LV2_URID /*type*/, const char* format, va_list arguments) {
    std::array<char, 4096> line{};
    const int count = std::vsnprintf(line.data(), line.size(), format, arguments);
    of(self).log += line.data();
    return count;
  }

  std::int32_t period_;
  std::deque<std::string> uris_;
  std::vector<char> jobs_;
  LV2_URID_Map map_{this, [](void* self, const char* uri) { return of(self).id(uri); }};
  LV2_URID_Unmap unmap_{this, [](void* self, LV2_URID uri) { return of(self).uris_.at(uri - 1).c_str(); }};
  LV2_Worker_Schedule schedule_{this, schedule};
  LV2_Log_Log log_{this, nullptr, print};
  std::array<LV2_Options_Option, 2> options_{
      {{LV2_OPTIONS_INSTANCE, 0, id(LV2_BUF_SIZE__maxBlockLength), sizeof period_, id(LV2_ATOM__Int), &period_}, {}}};
  std::array<LV2_Feature, 6> features_{{{LV2_URID__map, &map_},
                                        {LV2_URID__unmap, &unmap_},
                                        {LV2_WORKER__schedule, &schedule_},
                                        {LV2_LOG__log, &log_},
                                        {LV2_OPTIONS__options, options_.data()},
                                        {LV2_BUF_SIZE__fixedBlockLength, nullptr}}};
  std::vector<const LV2_Feature*> list_;
  std::unique_ptr<LilvWorld, void (*)(LilvWorld*)> world_{lilv_world_new(), lilv_world_free};
  const LilvPlugin* plugin_ = nullptr;
  LilvInstance own_{};
  LilvInstance* instance_ = &own_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> audio_;
  LV2_Atom_Forge forge_{};
  LV2_Atom_Forge_Frame sequence_{};
  std::array<std::uint64_t, 1024> control_{};
  std::array<std::uint64_t, 1024> notify_{};
};

}  // namespace audio
