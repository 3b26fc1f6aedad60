#include <jack/jack.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "commands.hpp"
#include "engine.hpp"

namespace audio {
namespace {

using Clock = std::chrono::steady_clock;
using Ports = std::vector<jack_port_t*>;

/// The rest of a period is for the server and its other clients.
constexpr double kShareOfPeriod = 0.75;

class Client {
 public:
  explicit Client(const Options& options) {
    jack_set_error_function([](const char*) {});
    jack_status_t status{};
    client_.reset(jack_client_open(options.name.c_str(), JackNoStartServer, &status));
    if (!client_)
      fail("cannot join JACK as '{}' (status {:#x}); is its server running?", options.name, static_cast<int>(status));
    const auto rate = static_cast<int>(jack_get_sample_rate(client_.get()));
    const auto period = static_cast<int>(jack_get_buffer_size(client_.get()));
    const int block = options.block.value_or(std::clamp(period, kLeastBlock, kMostBlock));
    const std::chrono::duration<double> patience{kShareOfPeriod * std::min(block, period) / rate};
    engine_.emplace(open_device(options), chain_for(options, rate, options.channels),
                    EngineOptions{.block = block,
                                  .irregular = period % block != 0,
                                  .patience = std::chrono::duration_cast<std::chrono::nanoseconds>(patience)});
    print_notes(*engine_);
    add_ports(ins_, "in", engine_->inputs(), JackPortIsInput);
    add_ports(outs_, "out", engine_->outputs(), JackPortIsOutput);
    in_.resize(ins_.size());
    out_.resize(outs_.size());
    activate();
    if (options.connects) connect();
    fmt::print("ready: {} at {} Hz, {} in, {} out, blocks of {}, latency {} samples\n",
               jack_get_client_name(client_.get()), rate, ins_.size(), outs_.size(), block, engine_->latency());
  }

  Engine& engine() { return *engine_; }

  void look_after() {
    if (is_dismissed_) fail("the JACK server has gone");
    try {
      engine_->tidy();
      warning_.clear();
    } catch (const reprise::Error& error) {
      if (error.node().empty()) throw;
      // A model may fail in every block of a loud passage, so warn only once.
      if (std::exchange(warning_, error.what()) != error.what())
        fmt::print(stderr, "reprise-audio: warning: {}\n", warning_);
    }
    // A new period that is no whole number of blocks adds latency.
    if (std::exchange(latency_, engine_->latency()) != engine_->latency())
      jack_recompute_total_latencies(client_.get());
  }

  void report() const {
    fmt::print("missed {} blocks, {} xruns, latency {} samples\n", engine_->misses(), xruns_.load(),
               engine_->latency());
  }

 private:
  static Client& of(void* self) { return *static_cast<Client*>(self); }

  void add_ports(Ports& ports, const char* prefix, int count, JackPortFlags direction) {
    for (int number = 1; number <= count; ++number) {
      const std::string name = fmt::format("{}_{}", prefix, number);
      if (ports.emplace_back(jack_port_register(client_.get(), name.c_str(), JACK_DEFAULT_AUDIO_TYPE, direction, 0)) ==
          nullptr)
        fail("JACK refuses the port {}", name);
    }
  }

  void activate() {
    jack_set_process_callback(
        client_.get(), [](jack_nframes_t frames, void* self) { return of(self).process(frames); }, this);
    jack_set_latency_callback(
        client_.get(), [](jack_latency_callback_mode_t mode, void* self) { of(self).pass_latency(mode); }, this);
    jack_set_xrun_callback(
        client_.get(), [](void* self) { return ++of(self).xruns_, 0; }, this);
    jack_on_shutdown(
        client_.get(), [](void* self) { of(self).is_dismissed_ = true; }, this);
    if (jack_activate(client_.get()) != 0) fail("JACK refuses to start the client");
  }

  int process(jack_nframes_t frames) {
    const auto buffer = [frames](jack_port_t* port) { return static_cast<float*>(jack_port_get_buffer(port, frames)); };
    std::ranges::transform(ins_, in_.begin(), buffer);
    std::ranges::transform(outs_, out_.begin(), buffer);
    engine_->process(in_.data(), out_.data(), frames);
    return 0;
  }

  void pass_latency(jack_latency_callback_mode_t mode) const {
    const bool is_capture = mode == JackCaptureLatency;
    jack_latency_range_t all{std::numeric_limits<jack_nframes_t>::max(), 0};
    for (jack_port_t* port : is_capture ? ins_ : outs_) {
      jack_latency_range_t range{};
      jack_port_get_latency_range(port, mode, &range);
      all = {std::min(all.min, range.min), std::max(all.max, range.max)};
    }
    all = {all.min + engine_->latency(), all.max + engine_->latency()};
    for (jack_port_t* port : is_capture ? outs_ : ins_) jack_port_set_latency_range(port, mode, &all);
  }

  void connect() const {
    for (const bool is_input : {true, false}) {
      const std::unique_ptr<const char*, void (*)(void*)> theirs{
          jack_get_ports(client_.get(), nullptr, JACK_DEFAULT_AUDIO_TYPE,
                         JackPortIsPhysical | (is_input ? JackPortIsOutput : JackPortIsInput)),
          jack_free};
      const Ports& ports = is_input ? ins_ : outs_;
      for (std::size_t i = 0; theirs && theirs.get()[i] != nullptr && i < ports.size(); ++i) {
        const char* ours = jack_port_name(ports[i]);
        if (jack_connect(client_.get(), is_input ? theirs.get()[i] : ours, is_input ? ours : theirs.get()[i]) != 0)
          fail("JACK refuses to connect {} and {}", ours, theirs.get()[i]);
      }
    }
  }

  std::optional<Engine> engine_;
  Ports ins_;
  Ports outs_;
  std::vector<float*> in_;
  std::vector<float*> out_;
  int latency_ = 0;
  std::string warning_;
  std::atomic<int> xruns_ = 0;
  std::atomic<bool> is_dismissed_ = false;
  /// Declared last, so that the callbacks stop before the other members are destroyed.
  std::unique_ptr<jack_client_t, int (*)(jack_client_t*)> client_{nullptr, jack_client_close};
};

/// False for `quit`. A wrong command is reported, and the sound goes on.
bool obey(Client& client, const std::string& line) try {
  std::istringstream words{line};
  std::string command;
  std::string stage;
  std::string patch;
  words >> command >> stage;
  std::getline(words, patch);
  if (command == "quit") return false;
  if (command == "status") {
    client.report();
  } else if (command == "reset") {
    client.engine().reset();
    fmt::print("ok\n");
  } else if (command == "set") {
    client.engine().change(stage, parse_json(patch, "the change"));
    fmt::print("ok\n");
  } else if (!command.empty()) {
    fail(R"(the commands are: set STAGE {{"field": value}}, reset, status, quit)");
  }
  return true;
} catch (const std::runtime_error& error) {
  fmt::print("error: {}\n", error.what());
  return true;
}

}  // namespace

void live(const Options& options) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  Client client{options};
  const Clock::time_point start = Clock::now();
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  std::string typed;
  for (bool goes_on = true; goes_on && !is_interrupted;) {
    client.look_after();
    if (::poll(&input, 1, 50) > 0) {
      std::array<char, 4096> bytes{};
      const ssize_t count = ::read(input.fd, bytes.data(), bytes.size());
      typed += count > 0 ? std::string{bytes.data(), static_cast<std::size_t>(count)} : "\n";
      // Without more commands it plays on, as a service would.
      if (count <= 0) input.fd = -1;
    }
    for (std::size_t end = 0; goes_on && (end = typed.find('\n')) != std::string::npos; typed.erase(0, end + 1))
      goes_on = obey(client, typed.substr(0, end));
    if (options.seconds && Clock::now() - start >= std::chrono::duration<double>{*options.seconds}) break;
  }
  client.report();
}

}  // namespace audio
