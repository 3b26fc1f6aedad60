#include "chain.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "files.hpp"
#include "models/nam.hpp"
#include "resample.hpp"
#include "sound_file.hpp"

namespace audio {
namespace {

namespace fs = std::filesystem;

constexpr int kVersion = 1;
constexpr std::size_t kMostFileBytes = 4 << 20;
constexpr std::size_t kMostStages = 256;
constexpr double kMostGain = 1e6;

double from_decibels(double db) { return std::pow(10, db / 20); }

class StageParser {
 public:
  StageParser(const Field& stage, int session_rate, std::optional<int> chain_rate, int inputs, fs::path folder)
      : stage_{stage},
        session_rate_{session_rate},
        chain_rate_{chain_rate},
        inputs_{inputs},
        folder_{std::move(folder)} {}

  /// Pass `response` if the impulse response has been read already.
  StageSpec parse(const std::shared_ptr<const Signal>& response = {}) && {
    const std::string type =
        stage_["type"].choice({"gain", "pan", "mix", "filter", "convolve", "limit", "model", "frames"});
    StageSpec spec{.name = stage_.text_or("name", type), .inputs = inputs_, .source = stage_.json(), .folder = folder_};
    if (type == "gain") spec.what = gain();
    if (type == "pan") spec.what = pan();
    if (type == "mix") spec.what = mix();
    if (type == "filter") spec.what = filter();
    if (type == "convolve") spec.what = convolve(response);
    if (type == "limit") spec.what = limit();
    if (type == "model" && !is_capture(stage_["file"].text())) spec.what = model();
    if (type == "model" && is_capture(stage_["file"].text())) spec.what = capture();
    if (type == "frames") spec.what = frames();
    spec.outputs = outputs_;
    spec.chain_rate = spec.rate = chain_rate_;
    if (const auto* capture = std::get_if<Capture>(&spec.what)) spec.rate = capture->rate;
    if (stage_.has("rate")) spec.rate = stage_["rate"].integer(kLeastRate, kMostRate);
    const auto [lower, higher] = std::minmax({session_rate_, spec.rate.value_or(session_rate_)});
    if (lower != higher && (lower < kLeastRate || higher > kMostRate)) {
      stage_.refuse(fmt::format("it is for {} Hz and the sound is at {} Hz, but only rates from {} to {} are resampled",
                                *spec.rate, session_rate_, kLeastRate, kMostRate));
    }
    return spec;
  }

 private:
  Mix gain() const {
    stage_.allow({"type", "name", "db"});
    const Field db = stage_["db"];
    const std::vector<Field> each = db.json().is_array() ? db.items(inputs_, inputs_) : std::vector{db};
    Mix mix;
    for (int channel = 0; channel < inputs_; ++channel) {
      mix.routes.push_back({channel, channel});
      mix.gains.push_back(from_decibels(each[channel % each.size()].number(-200, 120)));
    }
    return mix;
  }

  Mix pan() {
    stage_.allow({"type", "name", "position"});
    if (inputs_ > 2) stage_.refuse(fmt::format("pan takes one or two channels, but gets {}", inputs_));
    const double position = stage_["position"].number(-1, 1);
    const auto side = [&](double towards) {
      return inputs_ == 1 ? std::sin((1 + towards) * std::numbers::pi / 4) : std::min(1.0, 1 + towards);
    };
    outputs_ = 2;
    return {{{0, 0}, {1, inputs_ - 1}}, {side(-position), side(position)}};
  }

  Mix mix() {
    stage_.allow({"type", "name", "matrix", "channels"});
    if (stage_.has("matrix") == stage_.has("channels")) stage_.refuse(R"(needs either "matrix" or "channels")");
    if (stage_.has("channels")) return fold(stage_["channels"].integer(1, kMostChannels));
    Mix mix;
    const std::vector<Field> rows = stage_["matrix"].items(1, kMostChannels);
    outputs_ = static_cast<int>(rows.size());
    for (int output = 0; output < outputs_; ++output) {
      if (rows[output].json().is_array() && std::ssize(rows[output].json()) != inputs_)
        rows[output].refuse(fmt::format("has {} gains, but {} channels come in", rows[output].json().size(), inputs_));
      int input = 0;
      for (const Field& gain : rows[output].items(inputs_, inputs_)) {
        mix.routes.push_back({output, input++});
        mix.gains.push_back(gain.number(-kMostGain, kMostGain));
      }
    }
    return mix;
  }

  /// Assigns the inputs to the outputs round-robin, and averages those that share an output.
  Mix fold(int outputs) {
    outputs_ = outputs;
    Mix mix;
    for (int output = 0; output < outputs; ++output) {
      const std::size_t first = mix.routes.size();
      for (int input = output % inputs_; input < inputs_; input += outputs) mix.routes.push_back({output, input});
      mix.gains.resize(mix.routes.size(), 1.0 / static_cast<double>(mix.routes.size() - first));
    }
    return mix;
  }

  Filter filter() const {
    stage_.allow({"type", "name", "sections"});
    Filter filter;
    for (const Field& section : stage_["sections"].items(1, 256))
      filter.sections.push_back(parse_biquad(section, rate_));
    return filter;
  }

  /// The channels of all the files, padded to the length of the longest.
  Signal read_responses(const Field& names) const {
    // Files of one rate are resampled together, so that a left and a right one stay aligned.
    std::map<int, std::vector<Taps>> by_rate;
    std::vector<std::pair<int, std::size_t>> places;
    for (const Field& name : names.one_or_more(kMostChannels)) {
      const fs::path path = folder_ / name.text();
      try {
        const auto [response, rate] = read_response(path);
        for (int channel = 0; channel < response.channels; ++channel) {
          places.emplace_back(rate, by_rate[rate].size());
          by_rate[rate].emplace_back(response.channel(channel), response.channel(channel) + response.frames);
        }
      } catch (const std::runtime_error& error) {
        name.refuse(error.what());
      }
    }
    std::size_t frames = 0;
    for (auto& [rate, channels] : by_rate) {
      try {
        if (rate != rate_) channels = resample_responses(channels, rate, rate_);
      } catch (const std::runtime_error& error) {
        names.refuse(error.what());
      }
      for (const Taps& taps : channels) frames = std::max(frames, taps.size());
    }
    Signal all{static_cast<int>(places.size()), frames};
    for (int next = 0; const auto& [rate, place] : places) std::ranges::copy(by_rate[rate][place], all.channel(next++));
    return all;
  }

  Convolve convolve(std::shared_ptr<const Signal> response) {
    stage_.allow({"type", "name", "response", "wet", "dry"});
    if (!response) response = std::make_shared<const Signal>(read_responses(stage_["response"]));
    Convolve convolve{response, stage_.number_or("wet", 1, -kMostGain, kMostGain),
                      stage_.number_or("dry", 0, -kMostGain, kMostGain)};
    if (is_true_stereo(convolve, inputs_)) return convolve;
    if (response->channels != 1 && inputs_ != 1 && response->channels != inputs_) {
      stage_["response"].refuse(
          fmt::format("{} has {} channels, but {} come in; it needs as many, or one{}",
                      stage_["response"].json().dump(-1, ' ', false, Json::error_handler_t::replace),
                      response->channels, inputs_, inputs_ == 2 ? ", or four for true stereo" : ""));
    }
    outputs_ = std::max(inputs_, response->channels);
    return convolve;
  }

  Limit limit() const {
    stage_.allow({"type", "name", "ceiling_db", "release_ms", "lookahead_ms"});
    return {from_decibels(stage_.number_or("ceiling_db", -1, -60, 24)),
            std::exp(-1e3 / (stage_.number_or("release_ms", 50, 0.1, 10'000) * rate_)),
            static_cast<int>(std::lround(stage_.number_or("lookahead_ms", 1, 0, 20) * rate_ / 1e3))};
  }

  ModelFile model_file(const Field& field) const {
    ModelFile file{field["file"].place(), folder_ / field["file"].text(), field.text_or("input", ""),
                   field.text_or("output", "")};
    const auto entries = [&](const std::string& key) {
      std::vector<std::pair<std::string, Field>> all;
      if (!field.has(key)) return all;
      if (!field[key].json().is_object()) field[key].refuse("must be an object, by the model's inputs");
      for (const auto& entry : field[key].json().items()) all.emplace_back(entry.key(), field[key][entry.key()]);
      return all;
    };
    for (const auto& [input, output] : entries("state")) file.state[input] = output.text();
    for (const auto& [input, values] : entries("values")) {
      for (const Field& value : values.one_or_more(4096))
        file.values[input].push_back(static_cast<float>(value.number(-1e30, 1e30)));
    }
    if (field.has("time_axis")) {
      const std::vector<Field> axes = field["time_axis"].one_or_more(2);
      file.input_axis = axes.front().integer(-8, 7);
      file.output_axis = axes.back().integer(-8, 7);
    }
    return file;
  }

  Model model() const {
    stage_.allow({"type", "name", "file", "input", "output", "state", "values", "history", "time_axis", "rate"});
    return {model_file(stage_),
            stage_.has("history") ? std::optional{stage_["history"].integer(0, kMostHistory)} : std::nullopt};
  }

  Capture capture() const {
    stage_.allow({"type", "name", "file", "rate"});
    try {
      return read_capture(folder_ / stage_["file"].text());
    } catch (const std::runtime_error& error) {
      stage_["file"].refuse(error.what());
    }
  }

  Frames frames() const {
    stage_.allow({"type", "name", "size", "hop", "window", "models", "rate"});
    const int size = stage_["size"].integer(16, 4096);
    Frames frames{{},
                  size,
                  stage_["hop"].integer(16, size),
                  stage_.has("window") && stage_["window"].choice({"none", "sqrt_hann"}) != "none"};
    if (frames.is_windowed && (size % frames.hop != 0 || size == frames.hop))
      stage_["hop"].refuse("with a window, it must go into the size twice or more, and evenly");
    for (const Field& field : stage_["models"].items(1, 16)) {
      field.allow({"file", "takes", "input", "output", "state", "values", "time_axis"});
      frames.files.emplace_back(model_file(field)).masks =
          field.has("takes") && field["takes"].choice({"samples", "magnitudes"}) != "samples";
    }
    return frames;
  }

  const Field& stage_;
  int session_rate_;
  std::optional<int> chain_rate_;
  int rate_ = chain_rate_.value_or(session_rate_);
  int inputs_;
  int outputs_ = inputs_;
  fs::path folder_;
};

}  // namespace

std::size_t Chain::tail() const {
  std::size_t samples = 0;
  for (const StageSpec& stage : stages) {
    if (const auto* convolve = std::get_if<Convolve>(&stage.what))
      samples += ((convolve->response->frames - 1) * rate + rate_of(stage) - 1) / rate_of(stage);
  }
  return samples;
}

void Chain::add(const Field& stage, const fs::path& folder, std::optional<int> chain_rate) {
  StageSpec spec = StageParser{stage, rate, chain_rate, outputs(), folder}.parse();
  const std::string wanted = spec.name;
  for (int count = 2; std::ranges::count(stages, spec.name, &StageSpec::name) != 0; ++count) {
    if (stage.has("name")) stage["name"].refuse("an earlier stage has this name");
    spec.name = wanted + std::to_string(count);
  }
  stages.push_back(std::move(spec));
}

void Chain::add_file(const fs::path& path) {
  const std::string name = fmt::format("'{}'", path.string());
  const Json json = parse_json(read_file(path, kMostFileBytes), name);
  const Field root{json, name};
  if (root.has("version") && root["version"].integer(1, 1 << 30) > kVersion)
    root["version"].refuse("it needs a later release of Reprise");
  root.allow({"version", "rate", "stages"});
  const auto own_rate = root.has("rate") ? std::optional{root["rate"].integer(1, kMostRate)} : std::nullopt;
  for (const Field& stage : root["stages"].items(0, kMostStages)) add(stage, path.parent_path(), own_rate);
}

void Chain::add_files(const ChainFiles& files) {
  if (!files.chain.empty()) add_file(files.chain);
  if (!files.model.empty()) add({Json{{"type", "model"}, {"file", files.model}}, "the model"});
  if (!files.response.empty()) add({Json{{"type", "convolve"}, {"response", files.response}}, "the response"});
}

StageSpec Chain::changed(std::size_t stage, const Json& patch) const {
  const StageSpec& old = stages.at(stage);
  const std::string place = fmt::format("the stage '{}'", old.name);
  if (!patch.is_object()) fail("{}: a change is an object of fields", place);
  Json source = old.source;
  source.merge_patch(patch);
  const auto* convolve = std::get_if<Convolve>(&old.what);
  const Field field{source, place};
  StageSpec spec = StageParser{field, rate, old.chain_rate, old.inputs, old.folder}.parse(
      convolve != nullptr && !patch.contains("response") ? convolve->response : nullptr);
  if (spec.outputs != old.outputs)
    field.refuse(fmt::format("it would give {} channels in place of {}", spec.outputs, old.outputs));
  if (rate_of(spec) != rate_of(old))
    field.refuse(fmt::format("it would run at {} Hz in place of {} Hz", rate_of(spec), rate_of(old)));
  spec.name = old.name;
  return spec;
}

}  // namespace audio
