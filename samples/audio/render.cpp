#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "commands.hpp"
#include "engine.hpp"
#include "sound_file.hpp"

namespace audio {
namespace {

/// Drawn only on a terminal.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (percent_ >= 0) std::fputs("\033[K", stderr);
  }

  void show(std::size_t done, std::size_t all) {
    const auto percent = static_cast<int>(100.0 * static_cast<double>(done) / static_cast<double>(std::max(all, done)));
    if (!is_seen_ || percent == percent_) return;
    percent_ = percent;
    fmt::print(stderr, "rendering [{:<25}] {:3}%\r", std::string(percent / 4, '#'), percent);
  }

 private:
  bool is_seen_ = ::isatty(STDERR_FILENO) != 0;
  int percent_ = -1;
};

/// The result lines up with the input: the latency is cut from its start. Gives how many samples were not finite.
std::size_t pump(SoundReader& reader, Engine& engine, SoundWriter& writer, std::size_t block, std::size_t tail) {
  const auto latency = static_cast<std::size_t>(engine.latency());
  Signal in{engine.inputs(), block};
  Signal out{engine.outputs(), block};
  ProgressBar bar;
  std::size_t read = 0;
  std::size_t spoilt = 0;
  for (std::size_t start = 0;; start += block) {
    if (is_interrupted) fail("interrupted");
    read += reader.read(in);
    const std::size_t end = read == 0 ? 0 : read + tail + latency;
    if (start >= end) return spoilt;
    spoilt += std::ranges::count_if(in.samples, [](float x) { return !std::isfinite(x); });
    engine.process(in.pointers().data(), out.pointers().data(), block);
    engine.tidy();
    writer.write(out, std::clamp(latency, start, start + block) - start, std::min(end - start, block));
    bar.show(start + block, reader.frames() + tail + latency);
  }
}

}  // namespace

void render(const Options& options) {
  SoundReader reader{options.input};
  Chain chain = chain_for(options, reader.rate(), reader.channels());
  const std::size_t tail = chain.tail();
  SoundWriter writer{options.output, chain.outputs(), reader.rate(), options.encoding};
  const int block = options.block.value_or(1024);
  Engine engine{open_device(options), std::move(chain), {.block = block}};
  print_notes(engine);
  const std::size_t spoilt = pump(reader, engine, writer, block, tail);
  writer.commit();
  if (spoilt > 0)
    fmt::print(stderr, "reprise-audio: warning: {} samples of '{}' are not finite, and count as silence\n", spoilt,
               options.input);
  if (writer.clipped() > 0) {
    fmt::print(
        stderr,
        "reprise-audio: warning: {} samples of '{}' clipped, by up to {:.1f} dB; lower --gain-db, or write float\n",
        writer.clipped(), options.output, 20 * std::log10(writer.peak()));
  }
}

}  // namespace audio
