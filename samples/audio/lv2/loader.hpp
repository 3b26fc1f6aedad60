#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "engine.hpp"

namespace audio::lv2 {

/// The values of the plugin's `condition` port.
enum class Condition { empty, playing, failed };

/// One choice of files, ready to play. It does not change once the audio thread can see it.
struct Preset {
  ChainFiles files{};
  Condition condition = Condition::empty;
  std::string status = "No file is loaded";
  std::unique_ptr<Engine> engine{};  ///< Null passes the sound through.
};

/// Makes and frees the plugin's presets, away from the audio thread.
class Loader {
 public:
  using Log = std::function<void(const std::string& line, bool is_error)>;

  Loader(int rate, int channels, const EngineOptions& options, Log log);

  // For any thread but the audio thread. A preset that cannot be made passes the sound through, and says why.
  void load(const ChainFiles& files);
  void load(std::string ChainFiles::*which, const std::string& path);
  void refuse(const ChainFiles& files, const std::string& why);
  /// Frees the presets that have been released, and replaces one whose device has failed.
  void tidy();
  ChainFiles files() const;

  // For the audio thread.
  const Preset& newest() const { return *newest_; }
  void release_before(const Preset& preset) { oldest_in_use_ = &preset; }

 private:
  Preset make(const ChainFiles& files) const;
  Preset failure(const ChainFiles& files, const std::string& why) const;
  void publish(Preset preset);
  void free_released();

  int rate_;
  int channels_;
  EngineOptions options_;
  Log log_;
  mutable std::mutex mutex_;  ///< Guards the next two members.
  std::deque<Preset> presets_{1};
  std::string warning_;
  std::atomic<const Preset*> newest_ = &presets_.front();
  std::atomic<const Preset*> oldest_in_use_ = &presets_.front();
};

}  // namespace audio::lv2
