// Times what generating text costs through the public Session: a token after a short and a long text, and a prompt.
#include <fmt/format.h>

#include "benchmarks/growth/bench.hpp"
#include "reprise/session.hpp"

namespace reprise::growth {
namespace {

/// The tokens that follow `cached` others, in a cache of `rows` at first. If it has no spare rows, it grows.
class Text {
 public:
  Text(const runtime::LoadedModel& model, std::int64_t cached, std::int64_t rows, std::int64_t tokens)
      : requests_{requests_for(model, {{"past", rows}, {"length", 1}, {"total", cached + 1}}, tokens)} {}

  /// The first request sets the cache, and is not timed.
  void time(Session& session, std::vector<double>& times) const {
    session.run(requests_.front());
    for (const Tensors& request : std::span{requests_}.subspan(1)) {
      const Clock::time_point start = Clock::now();
      session.run(request);
      times.push_back(microseconds(Clock::now() - start));
    }
  }

 private:
  std::vector<Tensors> requests_;
};

/// A prompt whose tokens and logits are in device memory.
class Prompt {
 public:
  Prompt(const runtime::LoadedModel& model, std::int64_t length) : stream_{model.device()} {
    const Tensors request = requests_for(model, {{"past", 0}, {"length", length}, {"total", length}}, 0).front();
    for (const auto& [name, tensor] : request) {
      inputs_[name] = {Memory::device(model.device(), tensor.bytes().size()), tensor.type(), tensor.shape()};
      stream_.upload(tensor.bytes(), inputs_[name].memory);
    }
  }

  void time(Session& session, std::vector<double>& times) {
    const Clock::time_point start = Clock::now();
    const DeviceTensors results = session.run(stream_, inputs_, outputs_);
    times.push_back(microseconds(Clock::now() - start));
    for (const auto& [name, result] : results) outputs_[name] = result.memory;
  }

 private:
  Stream stream_;
  DeviceTensors inputs_;
  Bindings outputs_;
};

}  // namespace

std::string generate(const Device& device, const Options& options) {
  const std::shared_ptr<runtime::LoadedModel> model = load(device, options.model);
  Session session{Model::load(device, options.model), {.state = cache_of(*model)}};
  const std::int64_t few = options.lengths.front();
  const std::int64_t many = options.lengths.back();
  const Text short_text{*model, few, few, options.tokens};
  const Text long_text{*model, many, many, options.tokens};
  const Text spacious{*model, few, options.capacity, options.tokens};
  Prompt prompt{*model, options.prompt};

  std::map<std::string, double> figures;
  const auto time = [&](const char* name, auto& work, std::size_t runs) {
    std::vector<double> times;
    while (times.size() < runs) work.time(session, times);
    figures[name] = percentile(times, 50);
  };
  const auto time_each = [&](std::size_t runs) {
    time("token_us", short_text, runs);
    time("long_token_us", long_text, runs);
    time("spacious_token_us", spacious, runs);
    time("prompt_us", prompt, (runs + 19) / 20);
  };
  time_each(1);
  wait_for_turn(options);
  time_each(options.runs);

  std::vector<std::string> entries;
  for (const auto& [name, figure] : figures) {
    fmt::print("{}: {:.1f}\n", name, figure);
    entries.push_back(fmt::format(R"("{}": {})", name, figure));
  }
  return fmt::format("{{{}}}", fmt::join(entries, ", "));
}

}  // namespace reprise::growth
