#pragma once

#include <atomic>

#include "engine.hpp"

namespace audio {

/// The command line. Each command reads the fields that it offers.
struct Options {
  std::string device;
  ChainFiles files;
  std::optional<double> input_gain_db;
  std::optional<double> gain_db;
  std::optional<int> block;
  int channels = 2;

  std::string input;
  std::string output;
  std::string encoding;

  std::string name = "reprise";
  bool connects = false;
  std::optional<double> seconds;

  int rate = 48'000;
  int blocks = 30'000;
  int peer_blocks = 2'000;
  bool spins = false;
  bool skips_copies = false;
  bool skips_search = false;
  bool json = false;
};

/// Set by SIGINT and SIGTERM.
inline std::atomic<bool> is_interrupted = false;

reprise::Device open_device(const Options& options);
/// The input gain, the chain file's stages, the model, the response and the gain.
Chain chain_for(const Options& options, int rate, int channels);
void print_notes(const Engine& engine);

void render(const Options& options);
void live(const Options& options);
void bench(const Options& options);

}  // namespace audio
