#include "engine.hpp"

#include <algorithm>
#include <cmath>
#include <thread>
#include <utility>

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

}  // namespace

Engine::Engine(const reprise::Device& device, Chain chain, const EngineOptions& options)
    : options_{checked(options, chain)},
      inputs_{chain.inputs},
      outputs_{chain.outputs()},
      rig_{device, options.block},
      stream_{device},
      in_{device, std::size_t{1} * inputs_ * options.block},
      out_{device, std::size_t{1} * outputs_ * options.block},
      chain_{std::move(chain)},
      is_buffered_{options.irregular},
      gathered_{inputs_, static_cast<std::size_t>(options.block)},
      ready_{outputs_, static_cast<std::size_t>(options.block)} {
  for (const StageSpec& spec : chain_.stages) stage_latency_ += stages_.emplace_back(make(spec))->latency();
  Program& first = *programs_.emplace_back(std::make_unique<Program>(rig_, stages_, Samples{in_}, out_.samples()));
  playing_ = &first;
  // A driver finishes setting a graph up in its first run.
  std::ranges::fill(in_, 0.0F);
  first.queue_block(stream_, options_.use_graph);
  first.queue_reset(stream_);
  stream_.wait();
}

int Engine::samples_in(double milliseconds) const {
  return static_cast<int>(std::lround(milliseconds * chain_.rate / 1e3));
}

std::shared_ptr<Stage> Engine::make(const StageSpec& spec) const {
  std::shared_ptr<Stage> stage = std::visit([&](const auto& what) { return make_stage(rig_, spec, what); }, spec.what);
  reprise::Graph clear = rig_.new_graph();
  for (const reprise::Memory& state : stage->state()) clear.fill(state, {});
  if (clear.size() > 0) rig_.run(clear);
  return stage;
}

void Engine::change(std::string_view stage, const Json& patch) {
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
    stages_[place]->control().aim(*targets, samples_in(options_.ramp_ms));
  } else {
    Stages stages = stages_;
    stages[place] = make(spec);
    if (stages[place]->latency() != stages_[place]->latency())
      fail("the stage '{}': its latency would change from {} to {} samples", stage, stages_[place]->latency(),
           stages[place]->latency());
    auto fading = std::make_unique<Program>(rig_, stages, Samples{in_}, out_.samples(),
                                            Fade{place, stages_[place], samples_in(options_.fade_ms)});
    auto settled = std::make_unique<Program>(rig_, stages, Samples{in_}, out_.samples());
    fading->attach(stream_);
    settled->attach(stream_);
    Program& last = *programs_.back();
    Program& next = *programs_.emplace_back(std::move(fading));
    next.link(*programs_.emplace_back(std::move(settled)));
    last.link(next);
    stages_ = std::move(stages);
  }
  *found = std::move(spec);
}

void Engine::free_old_programs() {
  while (programs_.front().get() != playing_) programs_.pop_front();
}

void Engine::tidy() {
  if (has_failed_) std::rethrow_exception(failure_);
  const std::scoped_lock lock{mutex_};
  free_old_programs();
  for (const std::unique_ptr<Program>& program : programs_) program->check();
}

void Engine::process(const float* const* in, float* const* out, std::size_t frames) noexcept {
  if (wants_reset_.exchange(false)) {
    owes_reset_ = true;
    filled_ = 0;
    std::ranges::fill(ready_.samples, 0.0F);
  }
  if (frames % options_.block != 0) is_buffered_ = true;
  if (is_buffered_) return process_buffered(in, out, frames);
  for (std::size_t offset = 0; offset < frames; offset += options_.block) run_block(in, out, offset);
}

void Engine::process_buffered(const float* const* in, float* const* out, std::size_t frames) {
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

void Engine::run_block(const float* const* in, float* const* out, std::size_t offset) noexcept {
  bool is_done = false;
  try {
    is_done = !has_failed_ && try_block(in, out, offset);
  } catch (...) {
    failure_ = std::current_exception();
    has_failed_ = true;
  }
  if (!is_done) {
    ++misses_;
    return silence(out, offset);
  }
  for (int channel = 0; channel < outputs_; ++channel)
    std::copy_n(&out_.samples()[std::size_t{1} * channel * options_.block], options_.block, out[channel] + offset);
}

void Engine::silence(float* const* out, std::size_t offset) const {
  for (int channel = 0; channel < outputs_; ++channel) std::fill_n(out[channel] + offset, options_.block, 0.0F);
}

/// While a late block is still running, new ones are dropped: a queue would never catch up.
bool Engine::try_block(const float* const* in, float* const* out, std::size_t offset) {
  const Clock::time_point start = Clock::now();
  if (is_late_ && !await(start)) return false;
  for (int channel = 0; channel < inputs_; ++channel)
    std::copy_n(in[channel] + offset, options_.block, &in_[std::size_t{1} * channel * options_.block]);
  if (Program* next = playing_.load()->successor()) playing_ = next;
  Program& program = *playing_;
  if (std::exchange(owes_reset_, false)) program.queue_reset(stream_);
  out_.expect();
  program.queue_block(stream_, options_.use_graph);
  // This brings the host's buffers into the cache while the device works.
  silence(out, offset);
  is_late_ = !await(start);
  return !is_late_;
}

bool Engine::await(Clock::time_point start) {
  if (!options_.patience) return stream_.wait(), true;
  for (;;) {
    // Read the clock before polling, so that a thread that was preempted polls once more before it gives up.
    const bool is_overdue = Clock::now() - start >= *options_.patience;
    if (out_.has_arrived()) return true;
    // Only the driver can tell a failed block from a late one.
    if (is_overdue) return stream_.wait_for({});
    // On the cpu device, spinning would take a core that the kernels need.
    if (rig_.device().info().provider == reprise::Provider::cpu) std::this_thread::sleep_for(kNap);
  }
}

}  // namespace audio
