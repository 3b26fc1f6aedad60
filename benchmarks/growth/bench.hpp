#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "reprise/session.hpp"
#include "runtime/executor.hpp"

/// reprise-growth-bench: times models whose shapes change from run to run.
namespace reprise::growth {

/// Open extents, by the names that the model gives them.
using Extents = std::map<std::string, std::int64_t>;
using Clock = std::chrono::steady_clock;

struct Options {
  std::string model;
  std::vector<std::int64_t> lengths;
  Extents varied;  ///< What each adds to the length.
  runtime::IoPlacement placement = runtime::IoPlacement::pinned;
  std::int64_t prompt = 128;
  std::int64_t tokens = 128;
  std::int64_t capacity = 32768;
  std::size_t runs = 200;
  bool profiles = false;
  bool waits = false;
};

/// Each of these prints a table, and returns its figures as JSON.
std::string compare_plans(const Device& device, const Options& options);
std::string decode(const Device& device, const Options& options);
std::string generate(const Device& device, const Options& options);

std::shared_ptr<runtime::LoadedModel> load(const Device& device, const std::string& path);
/// Open extents that are not named are 1. Floats are random, and so is a first input of integers, which is taken for
/// tokens. Other integers are 1, as in a mask.
std::vector<Tensor> inputs_for(const runtime::LoadedModel& model, const Extents& extents);
/// With `is_open`, as Session::run makes it. Otherwise as Session::prepare does.
std::vector<ops::InputSignature> signature_for(const runtime::LoadedModel& model, const std::vector<Tensor>& inputs,
                                               bool is_open);
/// From each of a decoder's presents to its past.
std::vector<Feedback> cache_of(const runtime::LoadedModel& model);
/// A decoder's inputs for the extents `first`, and then those of each further token, which have no cache.
std::vector<Tensors> requests_for(const runtime::LoadedModel& model, const Extents& first, std::int64_t tokens);
/// With --wait, prints "ready" and waits for a line. So several processes can compile at once, and be timed in turn.
void wait_for_turn(const Options& options);

double microseconds(Clock::duration duration);
/// One run, from host to host.
double replay_time(runtime::Executor& executor, const Stream& stream);
double percentile(std::vector<double> values, std::size_t percent);

/// The time of the executor's kernels, by kind and size.
void print_profile(runtime::Executor& executor, std::string_view title);

}  // namespace reprise::growth
