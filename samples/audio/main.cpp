#include <CLI/CLI.hpp>
#include <csignal>

#include "commands.hpp"

namespace audio {

reprise::Device open_device(const Options& options) {
  return options.device.empty() ? reprise::Device::best() : reprise::Device::open(options.device);
}

Chain chain_for(const Options& options, int rate, int channels) {
  Chain chain{rate, channels};
  if (options.input_gain_db)
    chain.add({Json{{"type", "gain"}, {"name", "input"}, {"db", *options.input_gain_db}}, "--input-gain-db"});
  chain.add_files(options.files);
  if (options.gain_db) chain.add({Json{{"type", "gain"}, {"db", *options.gain_db}}, "--gain-db"});
  return chain;
}

void print_notes(const Engine& engine) {
  for (const std::string& note : engine.notes()) fmt::print(stderr, "reprise-audio: note: {}\n", note);
}

namespace {

CLI::App& add_command(CLI::App& app, Options& options, const char* name, const char* description, const char* block,
                      void (*run)(const Options&)) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.add_option("--device", options.device, "hip[:N], cuda[:N] or cpu (default: the best one)");
  command.add_option("--input-gain-db", options.input_gain_db, "First apply this gain");
  command.add_option("--chain", options.files.chain, "Then run this chain of stages, given as JSON")->type_name("FILE");
  command.add_option("--model", options.files.model, "Then run this .nam capture or ONNX model")->type_name("FILE");
  command.add_option("--ir", options.files.response, "Then convolve with this response")->type_name("FILE");
  command.add_option("--gain-db", options.gain_db, "Then apply this gain");
  command.add_option("--block", options.block, fmt::format("Samples in a block (default: {})", block))
      ->check(CLI::Range(kLeastBlock, kMostBlock));
  command.callback([&options, run] { run(options); });
  return command;
}

void add_commands(CLI::App& app, Options& options) {
  CLI::App* command = &add_command(app, options, "render", "Process a sound file", "1024", render);
  command->add_option("IN", options.input, "Any file that libsndfile reads")->required();
  command->add_option("OUT", options.output, "A .wav, .flac, .aiff, .caf or .w64 file")->required();
  command->add_option("--format", options.encoding, "Of the samples (default: float, and pcm24 in FLAC)")
      ->check(CLI::IsMember({"float", "double", "pcm16", "pcm24", "pcm32"}));

  command =
      &add_command(app, options, "live", "Run as a JACK client, with commands from standard input", "JACK's", live);
  command->add_option("--channels", options.channels, "Input ports (default: 2)")->check(CLI::Range(1, 256));
  command->add_option("--name", options.name, "The client's name (default: reprise)");
  command->add_flag("--connect", options.connects, "Connect to the sound card's ports");
  command->add_option("--seconds", options.seconds, "Stop after this long")->check(CLI::Range(0.0, 1e9));

  command = &add_command(app, options, "bench", "Time blocks at a host's pace; by default 8 biquads and a 1 s response",
                         "64", bench);
  command->add_option("--channels", options.channels, "Default: 2")->check(CLI::Range(1, kMostChannels));
  command->add_option("--rate", options.rate, "In Hz (default: 48000)")->check(CLI::Range(8'000, 384'000));
  command->add_option("--blocks", options.blocks, "How many are timed (default: 30000)")
      ->check(CLI::Range(1, 100'000'000));
  command
      ->add_option("--peer-blocks", options.peer_blocks,
                   "For each comparison and each trial of the search (default: 2000)")
      ->check(CLI::Range(1, 100'000'000));
  command->add_flag("--spin", options.spins, "Keep the core busy between blocks, and do not sleep");
  command->add_flag("--zero-copy", options.skips_copies, "Leave the samples in the engine's pinned memory");
  command->add_flag("--no-search", options.skips_search, "Do not look for the most channels that hold");
  command->add_flag("--json", options.json, "Print JSON");
}

int execute(int argc, char** argv) {
  CLI::App app{"A real-time audio pipeline on a GPU.", "reprise-audio"};
  app.require_subcommand(1);
  Options options;
  add_commands(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "reprise-audio: error: {} (see --help)\n", error.what());
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace audio

int main(int argc, char** argv) try {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { audio::is_interrupted = true; });
  // With the signal ignored, exceeding a file size limit fails the write, and we can report that.
  std::signal(SIGXFSZ, SIG_IGN);
  return audio::execute(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "reprise-audio: error: %s\n", error.what());
  return 1;
}
