#include "lv2/loader.hpp"

#include <cstdlib>
#include <utility>

namespace audio::lv2 {
namespace {

/// The cpu device runs a compiler and threads of its own inside the host, so it is used only when it is asked for.
reprise::Device open_gpu() {
  const char* named = std::getenv("REPRISE_DEVICE");
  if (named != nullptr && *named != '\0') return reprise::Device::best();
  const reprise::DeviceSurvey survey = reprise::Device::survey();
  if (!survey.devices.empty() && survey.devices.front().provider != reprise::Provider::cpu)
    return reprise::Device::open(survey.devices.front().spec);
  std::string reasons;
  for (const auto& [provider, reason] : survey.unavailable)
    reasons += fmt::format("\n{}: {}", name_of(provider), reason);
  fail("no GPU was found. To use the processor, start the host with REPRISE_DEVICE=cpu.{}", reasons);
}

}  // namespace

Loader::Loader(int rate, int channels, const EngineOptions& options, Log log)
    : rate_{rate}, channels_{channels}, options_{options}, log_{std::move(log)} {}

Preset Loader::make(const ChainFiles& files) const try {
  if (files.chain.empty() && files.model.empty() && files.response.empty()) return {};
  Chain chain{rate_, channels_};
  // A session keeps a link to the chain, whose own files lie beside the original.
  chain.add_files(
      {files.chain.empty() ? "" : std::filesystem::weakly_canonical(files.chain), files.model, files.response});
  if (chain.outputs() != channels_) chain.add({Json{{"type", "mix"}, {"channels", channels_}}, "the plugin"});
  const reprise::Device device = open_gpu();
  auto engine = std::make_unique<Engine>(device, std::move(chain), options_);
  for (const std::string& note : engine->notes()) log_(note, false);
  return {files, Condition::playing, "Playing on " + device.info().name, std::move(engine)};
} catch (const std::exception& error) {
  return failure(files, error.what());
}

Preset Loader::failure(const ChainFiles& files, const std::string& why) const {
  constexpr std::size_t kMostStatus = 1024;
  std::string status = "Passing the sound through: " + why;
  log_(status, true);
  // It must fit in a message to the host, and a cut at a space splits no character.
  if (status.size() > kMostStatus) status.resize(status.rfind(' ', kMostStatus));
  return {files, Condition::failed, status};
}

void Loader::publish(Preset preset) {
  newest_ = &presets_.emplace_back(std::move(preset));
  free_released();
}

void Loader::free_released() {
  while (&presets_.front() != oldest_in_use_) presets_.pop_front();
}

void Loader::load(const ChainFiles& files) {
  const std::scoped_lock lock{mutex_};
  publish(make(files));
}

void Loader::load(std::string ChainFiles::*which, const std::string& path) {
  const std::scoped_lock lock{mutex_};
  ChainFiles files = presets_.back().files;
  files.*which = path;
  publish(make(files));
}

void Loader::refuse(const ChainFiles& files, const std::string& why) {
  const std::scoped_lock lock{mutex_};
  publish(failure(files, why));
}

void Loader::tidy() {
  const std::scoped_lock lock{mutex_};
  free_released();
  const Preset& preset = presets_.back();
  if (!preset.engine) return;
  try {
    preset.engine->tidy();
    if (preset.engine->misses() > 0) fail("the device has stopped answering");
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const reprise::Error*>(&error);
    if (ours == nullptr || ours->node().empty()) return publish(failure(preset.files, error.what()));
    // A model's index was out of range in one block, and it plays on.
    if (std::exchange(warning_, error.what()) != error.what()) log_(warning_, true);
  }
}

ChainFiles Loader::files() const {
  const std::scoped_lock lock{mutex_};
  return presets_.back().files;
}

}  // namespace audio::lv2
