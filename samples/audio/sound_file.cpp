#include "sound_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "mistake.hpp"

namespace audio {
namespace {

namespace fs = std::filesystem;

int format_for(const fs::path& path, const std::string& encoding) {
  // An RF64 file becomes a plain WAV if it stays under 4 GiB.
  const std::map<std::string, int> containers{
      {"", SF_FORMAT_RF64},      {".wav", SF_FORMAT_RF64}, {".flac", SF_FORMAT_FLAC}, {".aif", SF_FORMAT_AIFF},
      {".aiff", SF_FORMAT_AIFF}, {".caf", SF_FORMAT_CAF},  {".w64", SF_FORMAT_W64}};
  const std::map<std::string, int> encodings{{"float", SF_FORMAT_FLOAT},
                                             {"double", SF_FORMAT_DOUBLE},
                                             {"pcm16", SF_FORMAT_PCM_16},
                                             {"pcm24", SF_FORMAT_PCM_24},
                                             {"pcm32", SF_FORMAT_PCM_32}};
  std::string extension = path.extension();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (!containers.contains(extension))
    fail("cannot write '{}': its name must end in .wav, .flac, .aiff, .caf or .w64", path.string());
  return containers.at(extension) | encodings.at(!encoding.empty()      ? encoding
                                                 : extension == ".flac" ? "pcm24"
                                                                        : "float");
}

}  // namespace

SoundReader::SoundReader(fs::path path)
    : path_{std::move(path)}, file_{sf_open(path_.c_str(), SFM_READ, &info_), sf_close} {
  if (!file_) fail("cannot read '{}': {}", path_.string(), sf_strerror(nullptr));
}

std::size_t SoundReader::read(Signal& signal) {
  std::vector<float> mixed(signal.samples.size());
  const auto count =
      static_cast<std::size_t>(sf_readf_float(file_.get(), mixed.data(), static_cast<sf_count_t>(signal.frames)));
  position_ += count;
  if (sf_error(file_.get()) != SF_ERR_NO_ERROR)
    fail("cannot read '{}' past frame {}: {}", path_.string(), position_, sf_strerror(file_.get()));
  for (std::size_t i = 0; i < mixed.size(); ++i)
    signal.channel(static_cast<int>(i % channels()))[i / channels()] = i < count * channels() ? mixed[i] : 0;
  return count;
}

SoundWriter::SoundWriter(const fs::path& path, int channels, int rate, const std::string& encoding)
    : path_{fs::weakly_canonical(path)}, draft_{path_.parent_path() / fmt::format(".reprise-audio-{}", ::getpid())} {
  if (fs::exists(path_) && !fs::is_regular_file(path_)) fail("cannot write '{}': it is not a file", path.string());
  SF_INFO info{.samplerate = rate, .channels = channels, .format = format_for(path, encoding)};
  if (sf_format_check(&info) == 0)
    fail("cannot write '{}': that kind of file cannot hold {} channels of {}", path.string(), channels,
         encoding.empty() ? "sound" : encoding);
  file_.reset(sf_open(draft_.c_str(), SFM_WRITE, &info));
  if (!file_) {
    ::unlink(draft_.c_str());
    fail("cannot write '{}': {}", path.string(), sf_strerror(nullptr));
  }
  const int samples = info.format & SF_FORMAT_SUBMASK;
  clips_ = samples != SF_FORMAT_FLOAT && samples != SF_FORMAT_DOUBLE;
  sf_command(file_.get(), SFC_SET_CLIPPING, nullptr, clips_ ? SF_TRUE : SF_FALSE);
  sf_command(file_.get(), SFC_RF64_AUTO_DOWNGRADE, nullptr, SF_TRUE);
}

SoundWriter::~SoundWriter() { ::unlink(draft_.c_str()); }

void SoundWriter::write(const Signal& signal, std::size_t first, std::size_t end) {
  std::vector<float> mixed((end - first) * signal.channels);
  for (std::size_t i = 0; i < mixed.size(); ++i) {
    mixed[i] = signal.channel(static_cast<int>(i % signal.channels))[first + i / signal.channels];
    clipped_ += clips_ && std::abs(mixed[i]) > 1 ? 1 : 0;
    peak_ = std::max(peak_, std::abs(mixed[i]));
  }
  if (sf_write_float(file_.get(), mixed.data(), std::ssize(mixed)) != std::ssize(mixed))
    fail("cannot write '{}': {}", path_.string(), sf_strerror(file_.get()));
}

void SoundWriter::commit() {
  if (const int error = sf_close(file_.release()))
    fail("cannot write '{}': {}", path_.string(), sf_error_number(error));
  if (fs::exists(path_)) fs::permissions(draft_, fs::status(path_).permissions());
  fs::rename(draft_, path_);
}

Recording read_response(const fs::path& path) {
  SoundReader reader{path};
  if (reader.frames() == 0) fail("the response '{}' is empty", path.string());
  if (static_cast<double>(reader.frames()) > kMostResponseSeconds * reader.rate())
    fail("the response '{}' is longer than the limit of {} s", path.string(), kMostResponseSeconds);
  Signal response{reader.channels(), reader.frames()};
  if (reader.read(response) != response.frames) fail("the response '{}' is cut short", path.string());
  if (!std::ranges::all_of(response.samples, [](float x) { return std::isfinite(x); }))
    fail("the response '{}' has a sample that is not a finite number", path.string());
  return {std::move(response), reader.rate()};
}

}  // namespace audio
