#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <variant>

#include "biquad.hpp"
#include "signal.hpp"

/// What a chain file says, checked, for one rate and number of channels. docs/audio.md has the format.
namespace audio {

inline constexpr int kMostChannels = 1 << 16;
inline constexpr int kMostHistory = 1 << 20;

/// A gain, a pan or a mixer: all three are weighted routes from inputs to outputs.
struct Mix {
  struct Route {
    int output;
    int input;
    bool operator==(const Route&) const = default;
  };
  std::vector<Route> routes;  ///< By output.
  std::vector<double> gains;
};

struct Filter {
  std::vector<Biquad> sections;
};

struct Convolve {
  std::shared_ptr<const Signal> response;  ///< One channel for all, or one for each.
  double wet = 1;
  double dry = 0;
};

struct Limit {
  double ceiling;
  double kept;  ///< The release: the fraction of a gain reduction that remains after one sample.
  int ahead;
};

struct ModelFile {
  std::string place;  ///< For messages.
  std::filesystem::path path;
  std::string input;                         ///< Empty selects the first that no other field names.
  std::string output;                        ///< Likewise.
  std::map<std::string, std::string> state;  ///< For each state input, the output that feeds it.
  std::map<std::string, std::vector<float>> values;
  bool masks = false;  ///< It takes a frame's magnitudes, and gives a gain for each.
};

/// A model that takes each block, after some samples before it.
struct Model {
  ModelFile file;
  std::optional<int> history;  ///< A minimum: the model gets more history if it needs more.
};

/// Models that process each frame one after another. The frames are then overlapped and added.
struct Frames {
  std::vector<ModelFile> files;
  int size;
  int hop;
  bool is_windowed;
};

struct StageSpec {
  std::string name;
  int inputs;
  int outputs;
  std::variant<Mix, Filter, Convolve, Limit, Model, Frames> what;
  Json source{};
  std::filesystem::path folder{};  ///< The folder that its file names are relative to.
};

struct Chain {
  int rate;
  int inputs;
  std::vector<StageSpec> stages{};

  int outputs() const { return stages.empty() ? inputs : stages.back().outputs; }
  /// The length of the impulse responses' tails, in samples.
  std::size_t tail() const;

  void add_file(const std::filesystem::path& path);
  void add(const Field& stage, const std::filesystem::path& folder = {});
  /// A stage as it would be with the fields of `patch`. A null removes one.
  StageSpec changed(std::size_t stage, const Json& patch) const;
};

}  // namespace audio
