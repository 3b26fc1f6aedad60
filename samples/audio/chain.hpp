#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <variant>

#include "biquad.hpp"
#include "limits.hpp"
#include "signal.hpp"

/// What a chain file says, checked, for one rate and number of channels. docs/audio.md has the format.
namespace audio {

class LayerGraph;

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
  std::shared_ptr<const Signal> response;  ///< One channel for all, one for each, or four for true stereo.
  double wet = 1;
  double dry = 0;
};

/// The response's channels are then left to left, left to right, right to left and right to right.
inline bool is_true_stereo(const Convolve& convolve, int inputs) {
  return inputs == 2 && convolve.response->channels == 4;
}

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
  bool masks = false;               ///< It takes a frame's magnitudes, and gives a gain for each.
  std::optional<int> input_axis{};  ///< Of time. A negative one counts from the end.
  std::optional<int> output_axis{};
};

/// A model that takes each block, after some samples before it.
struct Model {
  ModelFile file;
  std::optional<int> history;  ///< A minimum: the model gets more history if it needs more.
};

/// A Neural Amp Modeler file.
struct Capture {
  std::shared_ptr<const LayerGraph> layers;
  int rate;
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
  std::variant<Mix, Filter, Convolve, Limit, Model, Frames, Capture> what;
  Json source{};
  std::filesystem::path folder{};   ///< The folder that its file names are relative to.
  std::optional<int> chain_rate{};  ///< The rate that its chain file states.
  std::optional<int> rate{};        ///< The rate that it must run at: its own, or else that one.
};

/// The files that a player picks, in the order in which the sound passes through them. Any may be empty.
struct ChainFiles {
  std::string chain;
  std::string model;
  std::string response;
};

struct Chain {
  int rate;  ///< The session's.
  int inputs;
  std::vector<StageSpec> stages{};

  int outputs() const { return stages.empty() ? inputs : stages.back().outputs; }
  int rate_of(const StageSpec& stage) const { return stage.rate.value_or(rate); }
  /// The length of the impulse responses' tails, in samples.
  std::size_t tail() const;

  void add_file(const std::filesystem::path& path);
  void add_files(const ChainFiles& files);
  void add(const Field& stage, const std::filesystem::path& folder = {}, std::optional<int> chain_rate = {});
  /// A stage as it would be with the fields of `patch`. A null removes one.
  StageSpec changed(std::size_t stage, const Json& patch) const;
};

}  // namespace audio
