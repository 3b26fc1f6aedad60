#include "engine.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "delivery.hpp"
#include "program.hpp"

namespace audio {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds kNap{20};

const EngineOptions& checked(const EngineOptions& options, const Chain& chain) {
  if (options.block < kLeastBlock || options.block > kMostBlock)
    fail("a block must have {} to {} samples, and not {}", kLeastBlock, kMostBlock, options.block);
  if (chain.inputs < 1 || chain.inputs > kMostChannels)
    fail("there must be 1 to {} channels, and not {}", kMostChannels, chain.inputs);
  return options;
}

int samples_in(double milliseconds, const Rig& rig) {
  return static_cast<int>(std::lround(milliseconds * rig.rate() / 1e3));
}

std::shared_ptr<Stage> make(const Rig& rig, const StageSpec& spec) {
  std::shared_ptr<Stage> stage = std::visit([&](const auto& what) { return make_stage(rig, spec, what); }, spec.what);
  reprise::Graph clear = rig.new_graph();
  stage->record_reset(clear);
  if (clear.size() > 0) rig.run(clear);
  return stage;
}

}  // namespace

class Engine::Core {
 public:
  Core(const reprise::Device& device, Chain chain, const EngineOptions& options);

 private:
  friend Engine;

  void add_section(std::size_t first, std::size_t end);
  void change(std::string_view stage, const Json& patch);
  void replace(std::size_t place, const StageSpec& spec);
  void free_old_programs();
  void tidy();

  void process(const float* const* in, float* const* out, std::size_t frames) noexcept;
  void process_buffered(const float* const* in, float* const* out, std::size_t frames);
  void run_block(const float* const* in, float* const* out, std::size_t offset) noexcept;
  void take_reset();
  template <class Before, class Meanwhile>
  bool replay(const Before& before, const Meanwhile& meanwhile) noexcept;
  void silence(float* const* out, std::size_t offset) const;
  bool await(Clock::time_point start);

  const EngineOptions options_;
  const int inputs_;
  const int outputs_;
  Layout layout_;
  reprise::Stream stream_;
  reprise::Pinned<float> in_;
  Delivery out_;
  int stage_latency_ = 0;

  std::mutex mutex_;  ///< Guards the next three members. The audio thread never takes it.
  Chain chain_;
  Stages stages_;
  std::deque<std::unique_ptr<Program>> programs_;

  std::atomic<Program*> playing_ = nullptr;
  std::atomic<bool> wants_reset_ = false;
  std::atomic<bool> is_buffered_;
  std::atomic<std::uint64_t> misses_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;

  // Only the audio thread uses these.
  bool is_late_ = false;
  bool owes_reset_ = false;
  std::int64_t replays_ = 0;
  Signal gathered_;
  Signal ready_;
  std::vector<float*> gathered_channels_ = gathered_.pointers();
  std::vector<float*> ready_channels_ = ready_.pointers();
  std::size_t filled_ = 0;
};

Engine::Core::Core(const reprise::Device& device, Chain chain, const EngineOptions& options)
    : options_{checked(options, chain)},
      inputs_{chain.inputs},
      outputs_{chain.outputs()},
      layout_{std::make_shared<Rig>(device, chain.rate, options.block, false)},
      stream_{device},
      in_{device, std::size_t{1} * inputs_ * options.block},
      out_{device, std::size_t{1} * outputs_ * options.block},
      chain_{std::move(chain)},
      is_buffered_{options.irregular},
      gathered_{inputs_, static_cast<std::size_t>(options.block)},
      ready_{outputs_, static_cast<std::size_t>(options.block)} {
  const std::vector<StageSpec>& specs = chain_.stages;
  for (std::size_t end = 1; end <= specs.size(); ++end) {
    if (end == specs.size() || chain_.rate_of(specs[end]) != chain_.rate_of(specs[end - 1]))
      add_section(stages_.size(), end);
  }
  Program& first = *programs_.emplace_back(std::make_unique<Program>(layout_, stages_, Samples{in_}, out_.samples()));
  playing_ = &first;
  // A driver finishes setting a graph up in its first run.
  std::ranges::fill(in_, 0.0F);
  first.queue_reset(stream_);
  first.queue_block(stream_, 0, options_.use_graph);
  first.queue_reset(stream_);
  stream_.wait();
}

void Engine::Core::add_section(std::size_t first, std::size_t end) {
  const Rig& session = *layout_.rig;
  const int rate = chain_.rate_of(chain_.stages[first]);
  Section& section = layout_.sections.emplace_back(Section{first, end, layout_.rig});
  if (rate != session.rate())
    section.rig = std::make_shared<Rig>(session.device(), rate, RateConverter::block_for(session, rate), true);
  RateConverter::Stages all{chain_.stages[first].inputs, chain_.stages[end - 1].outputs, 0, true};
  for (std::size_t place = first; place < end; ++place) {
    const Stage& stage = *stages_.emplace_back(make(*section.rig, chain_.stages[place]));
    all.latency += stage.latency();
    all.take_any_count = all.take_any_count && stage.takes_any_count();
  }
  stage_latency_ +=
      rate == session.rate() ? all.latency : section.converter.emplace(session, *section.rig, all).latency();
}

void Engine::Core::change(std::string_view stage, const Json& patch) {
  const std::scoped_lock lock{mutex_};
  free_old_programs();
  const auto found = std::ranges::find(chain_.stages, stage, &StageSpec::name);
  if (found == chain_.stages.end()) {
    std::vector<std::string> names;
    names.reserve(chain_.stages.size());
    for (const StageSpec& each : chain_.stages) names.push_back(each.name);
    fail("there is no stage '{}'; the stages are: {}", stage, fmt::join(names, ", "));
  }
  const auto place = static_cast<std::size_t>(found - chain_.stages.begin());
  StageSpec spec = chain_.changed(place, patch);
  if (const std::optional<std::vector<double>> targets = stages_[place]->targets_for(spec)) {
    stages_[place]->control().aim(*targets, samples_in(options_.ramp_ms, *layout_.section_of(place).rig));
  } else {
    replace(place, spec);
  }
  *found = std::move(spec);
}

void Engine::Core::replace(std::size_t place, const StageSpec& spec) {
  const Section& section = layout_.section_of(place);
  Stages stages = stages_;
  stages[place] = make(*section.rig, spec);
  if (stages[place]->latency() != stages_[place]->latency())
    fail("the stage '{}': its latency would change from {} to {} samples", spec.name, stages_[place]->latency(),
         stages[place]->latency());
  if (section.converter && section.converter->gives_any_count() && !stages[place]->takes_any_count())
    fail("the stage '{}': it would need whole blocks at its own rate, which would add latency", spec.name);
  auto fading = std::make_unique<Program>(layout_, stages, Samples{in_}, out_.samples(),
                                          Fade{place, stages_[place], samples_in(options_.fade_ms, *section.rig)});
  auto settled = std::make_unique<Program>(layout_, stages, Samples{in_}, out_.samples());
  fading->attach(stream_);
  settled->attach(stream_);
  Program& last = *programs_.back();
  Program& next = *programs_.emplace_back(std::move(fading));
  next.link(*programs_.emplace_back(std::move(settled)));
  last.link(next);
  stages_ = std::move(stages);
}

void Engine::Core::free_old_programs() {
  while (programs_.front().get() != playing_) programs_.pop_front();
}

void Engine::Core::tidy() {
  if (has_failed_) std::rethrow_exception(failure_);
  const std::scoped_lock lock{mutex_};
  free_old_programs();
  for (const std::unique_ptr<Program>& program : programs_) program->check();
}

void Engine::Core::take_reset() {
  if (!wants_reset_.exchange(false)) return;
  owes_reset_ = true;
  filled_ = 0;
  std::ranges::fill(ready_.samples, 0.0F);
}

void Engine::Core::process(const float* const* in, float* const* out, std::size_t frames) noexcept {
  take_reset();
  if (frames % options_.block != 0) is_buffered_ = true;
  if (is_buffered_) return process_buffered(in, out, frames);
  for (std::size_t offset = 0; offset < frames; offset += options_.block) run_block(in, out, offset);
}

void Engine::Core::process_buffered(const float* const* in, float* const* out, std::size_t frames) {
  for (std::size_t done = 0; done < frames;) {
    const std::size_t count = std::min(frames - done, gathered_.frames - filled_);
    for (int channel = 0; channel < inputs_; ++channel)
      std::copy_n(in[channel] + done, count, gathered_.channel(channel) + filled_);
    for (int channel = 0; channel < outputs_; ++channel)
      std::copy_n(ready_.channel(channel) + filled_, count, out[channel] + done);
    done += count;
    filled_ = (filled_ + count) % gathered_.frames;
    if (filled_ == 0) run_block(gathered_channels_.data(), ready_channels_.data(), 0);
  }
}

/// False if the block is missed. While a late one is still running, new ones are dropped: a queue would never catch up.
template <class Before, class Meanwhile>
bool Engine::Core::replay(const Before& before, const Meanwhile& meanwhile) noexcept {
  try {
    const Clock::time_point start = Clock::now();
    if (!has_failed_ && (!is_late_ || await(start))) {
      before();
      if (Program* next = playing_.load()->successor()) playing_ = next;
      Program& program = *playing_;
      if (std::exchange(owes_reset_, false)) {
        program.queue_reset(stream_);
        replays_ = 0;
      }
      out_.expect();
      program.queue_block(stream_, replays_++, options_.use_graph);
      meanwhile();
      is_late_ = !await(start);
      if (!is_late_) return true;
    }
  } catch (...) {
    failure_ = std::current_exception();
    has_failed_ = true;
  }
  ++misses_;
  return false;
}

void Engine::Core::run_block(const float* const* in, float* const* out, std::size_t offset) noexcept {
  const auto copy_in = [&] {
    for (int channel = 0; channel < inputs_; ++channel)
      std::copy_n(in[channel] + offset, options_.block, &in_[std::size_t{1} * channel * options_.block]);
  };
  // Clearing the host's buffers brings them into the cache while the device works.
  const auto clear_out = [&] { silence(out, offset); };
  if (!replay(copy_in, clear_out)) return clear_out();
  for (int channel = 0; channel < outputs_; ++channel)
    std::copy_n(&out_.samples()[std::size_t{1} * channel * options_.block], options_.block, out[channel] + offset);
}

void Engine::Core::silence(float* const* out, std::size_t offset) const {
  for (int channel = 0; channel < outputs_; ++channel) std::fill_n(out[channel] + offset, options_.block, 0.0F);
}

bool Engine::Core::await(Clock::time_point start) {
  if (!options_.patience) return stream_.wait(), true;
  for (;;) {
    // Read the clock before polling, so that a thread that was preempted polls once more before it gives up.
    const bool is_overdue = Clock::now() - start >= *options_.patience;
    if (out_.has_arrived()) return true;
    // Only the driver can tell a failed block from a late one.
    if (is_overdue) return stream_.wait_for({});
    // On the cpu device, spinning would take a core that the kernels need.
    if (stream_.device().info().provider == reprise::Provider::cpu) std::this_thread::sleep_for(kNap);
  }
}

Engine::Engine(const reprise::Device& device, Chain chain, const EngineOptions& options)
    : core_{std::make_unique<Core>(device, std::move(chain), options)} {}
Engine::~Engine() = default;

int Engine::inputs() const { return core_->inputs_; }
int Engine::outputs() const { return core_->outputs_; }
int Engine::latency() const { return core_->stage_latency_ + (core_->is_buffered_ ? core_->options_.block : 0); }
std::uint64_t Engine::misses() const { return core_->misses_; }

void Engine::process(const float* const* in, float* const* out, std::size_t frames) noexcept {
  core_->process(in, out, frames);
}

std::span<const float> Engine::process_block() noexcept {
  core_->take_reset();
  return core_->replay([] {}, [] {}) ? core_->out_.samples().span() : std::span<float>{};
}

std::span<float> Engine::input() const { return core_->in_.span(); }

void Engine::change(std::string_view stage, const Json& patch) { core_->change(stage, patch); }
void Engine::reset() { core_->wants_reset_ = true; }
void Engine::tidy() { core_->tidy(); }

std::vector<std::string> Engine::notes() const {
  const std::scoped_lock lock{core_->mutex_};
  std::vector<std::string> all;
  for (const std::shared_ptr<Stage>& stage : core_->stages_) {
    if (std::string note = stage->note(); !note.empty()) all.push_back(std::move(note));
  }
  return all;
}

}  // namespace audio
