// Generates text with a language model. docs/language-models.md describes it.
#include <CLI/CLI.hpp>
#include <chrono>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "generator.hpp"
#include "tokenizer.hpp"

namespace {

struct Options {
  std::filesystem::path folder;
  std::vector<std::string> turns;
  std::string device;
  bool uses_ids = false;
  std::int64_t tokens = 128;
  std::int64_t capacity = 2048;
  Sampling sampling{.seed = std::random_device{}()};
};

/// What the folder's genai_config.json says, if it has one.
struct Config {
  std::string file = "model.onnx";
  std::int64_t head_size = 0;
  std::set<std::int64_t> end_tokens;
};

Config config_in(const std::filesystem::path& folder) {
  std::ifstream file{folder / "genai_config.json"};
  if (!file) return {};
  const nlohmann::json model = nlohmann::json::parse(file).at("model");
  const nlohmann::json& decoder = model.at("decoder");
  Config config{decoder.at("filename"), decoder.at("head_size"), {}};
  // It is a list, or one number.
  for (const nlohmann::json& token : model.at("eos_token_id")) config.end_tokens.insert(token.get<std::int64_t>());
  return config;
}

std::vector<std::int64_t> numbers_in(const std::string& text) {
  std::vector<std::int64_t> numbers;
  std::istringstream words{text};
  while (!(words >> std::ws).eof()) {
    if (!(words >> numbers.emplace_back())) throw std::runtime_error{"'" + text + "' is not a list of token numbers"};
  }
  return numbers;
}

void generate(const Options& options) {
  const Config config = config_in(options.folder);
  std::optional<Tokenizer> tokenizer;
  if (!options.uses_ids) tokenizer.emplace(options.folder / "tokenizer.json");
  const auto device = options.device.empty() ? reprise::Device::best() : reprise::Device::open(options.device);
  Generator generator{reprise::Model::load(device, options.folder / config.file), options.capacity, config.head_size,
                      options.sampling};

  std::int64_t steps = 0;
  std::chrono::duration<double, std::micro> stepping{};
  for (const std::string& turn : options.turns) {
    std::int64_t token = generator.append(tokenizer ? tokenizer->encode(turn) : numbers_in(turn));
    for (std::int64_t count = 1; !config.end_tokens.contains(token); ++count, ++steps) {
      std::cout << (tokenizer ? tokenizer->decode(token) : std::to_string(token) + ' ') << std::flush;
      if (count == options.tokens || generator.room() == 0) break;
      const auto start = std::chrono::steady_clock::now();
      token = generator.step();
      stepping += std::chrono::steady_clock::now() - start;
    }
    std::cout << '\n';
  }
  if (steps > 0)
    std::cerr << steps << " steps of " << std::lround(stepping.count() / static_cast<double>(steps)) << " us\n";
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app{"Generate text with a language model"};
  app.add_option("folder", options.folder, "As onnxruntime-genai's model builder writes it")->required();
  app.add_option("turns", options.turns, "The prompt, and text to append after each answer")->required();
  app.add_option("--device", options.device, "hip[:N], cuda[:N], cpu or cpu:CHIP (default: the best one)");
  app.add_flag("--ids", options.uses_ids, "Take and print token numbers, with spaces between them");
  app.add_option("--tokens", options.tokens, "The most in one answer (default: 128)")->check(CLI::PositiveNumber);
  app.add_option("--capacity", options.capacity, "The most in all (default: 2048)")->check(CLI::Range(2, 1 << 24));
  app.add_option("--temperature", options.sampling.temperature, "0, the default, takes the likeliest token")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--top-k", options.sampling.top_k, "Draw among so many of the likeliest (default: all)")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--seed", options.sampling.seed, "Default: a random one");
  CLI11_PARSE(app, argc, argv);
  generate(options);
} catch (const std::exception& error) {
  std::cerr << "reprise-generate: error: " << error.what() << '\n';
  return 1;
}
