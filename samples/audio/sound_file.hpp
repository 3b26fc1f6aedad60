#pragma once

#include <sndfile.h>

#include <filesystem>
#include <memory>
#include <string>

#include "signal.hpp"

/// Errors name the file.
namespace audio {

using SoundHandle = std::unique_ptr<SNDFILE, int (*)(SNDFILE*)>;

class SoundReader {
 public:
  explicit SoundReader(std::filesystem::path path);

  int channels() const { return info_.channels; }
  int rate() const { return info_.samplerate; }
  std::size_t frames() const { return info_.frames; }
  /// Fills `signal`, with silence past the end. Gives the number of frames that were there.
  std::size_t read(Signal& signal);

 private:
  std::filesystem::path path_;
  SF_INFO info_{};
  SoundHandle file_;
  std::size_t position_ = 0;
};

/// Writes beside `path`, which stays as it is until commit().
class SoundWriter {
 public:
  /// The container follows the extension. An empty `encoding` is float, where the container has that.
  SoundWriter(const std::filesystem::path& path, int channels, int rate, const std::string& encoding);
  SoundWriter(const SoundWriter&) = delete;
  SoundWriter& operator=(const SoundWriter&) = delete;
  ~SoundWriter();

  void write(const Signal& signal, std::size_t first, std::size_t end);
  void commit();
  /// With an integer encoding: the number of samples that were clipped, and the highest value.
  std::size_t clipped() const { return clipped_; }
  float peak() const { return peak_; }

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;
  SoundHandle file_{nullptr, sf_close};
  bool clips_ = false;
  std::size_t clipped_ = 0;
  float peak_ = 0;
};

inline constexpr double kMostResponseSeconds = 120;

struct Recording {
  Signal signal;
  int rate;
};

/// A whole response, at its own rate.
Recording read_response(const std::filesystem::path& path);

}  // namespace audio
