#include "runtime/tuning/trial_loader.hpp"

#include <algorithm>

#include "compiler/compile.hpp"
#include "compiler/passes/narrowing.hpp"
#include "core/stopwatch.hpp"
#include "core/thread_pool.hpp"

namespace reprise::runtime {
namespace {

Digest key_of(const ir::Program& program) {
  Hasher hasher;
  // A node's key leaves out its symbols' ranges, in which two buckets differ.
  for (const ir::Node& node : program.nodes) hasher.add(node.size.least()).add(node.size.most());
  for (const ir::Value input : program.inputs) hasher.add(program[input].key);
  for (const ir::Value output : program.outputs) hasher.add(program[output].key).add(program[output].origins);
  return hasher.digest();
}

/// One core is left for the thread that takes the times.
std::size_t background_threads(const DeviceInfo& device) {
  return device.provider == Provider::cpu ? 0 : std::min(translation_unit_count(device), core_count() - 1);
}

}  // namespace

TrialLoader::TrialLoader(LoadedModel& model)
    : model_{model}, kernels_{model}, backlog_{background_threads(model.device().info())} {}

plan::Program TrialLoader::compile(const Key& key) const {
  compiler::Choices choices{key.second};
  compiler::Target target = model_.builder.target();
  target.choices = &choices;
  compiler::Schedule schedule = compiler::compile(*key.first, target);
  return {.schedule = std::move(schedule), .questions = std::move(choices.asked)};
}

std::vector<TrialLoader::Key> TrialLoader::keys_for(std::span<const compiler::Answers> sets) const {
  std::vector<Key> keys;
  for (const compiler::Answers& answers : sets) {
    for (const auto& program : programs_) keys.emplace_back(&program.second, answers);
  }
  return keys;
}

std::map<TrialLoader::Key, plan::Program> TrialLoader::compile_all(const std::vector<Key>& keys,
                                                                   std::size_t most_threads) {
  std::vector<std::optional<plan::Program>> results(keys.size());
  for_each_index(keys.size(), most_threads, [&](std::size_t i, std::size_t /*worker*/) {
    try {
      results[i] = compile(keys[i]);
    } catch (const std::exception& error) {
      log::debug("a trial cannot be prepared: {}", error.what());
    }
  });
  std::map<Key, plan::Program> compiled;
  std::vector<const compiler::Schedule*> schedules;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (results[i]) schedules.push_back(&compiled.emplace(keys[i], std::move(*results[i])).first->second.schedule);
  }
  kernels_.compile(schedules, std::min(most_threads, translation_unit_count(model_.device().info())));
  return compiled;
}

void TrialLoader::prepare(const std::vector<compiler::Answers>& sets) {
  const log::Stopwatch stopwatch{"preparing trials"};
  prepared_ = compile_all(keys_for(sets), core_count());
}

void TrialLoader::foresee(const std::vector<compiler::Answers>& sets) {
  const DeviceInfo& device = model_.device().info();
  if (background_threads(device) == 0) return;
  // hipRTC is slow to begin a translation unit.
  const std::size_t together = device.provider == Provider::hip ? sets.size() : 1;
  for (std::size_t first = 0; first < sets.size(); first += together)
    backlog_.add([this, keys = keys_for(std::span{sets}.subspan(first, together))] { compile_all(keys, 1); });
}

plan::Program TrialLoader::compile(const ir::Program& program, const compiler::Answers& answers) {
  const Key key{&programs_.try_emplace(key_of(program), program).first->second, answers};
  auto prepared = prepared_.extract(key);
  return prepared ? std::move(prepared.mapped()) : compile(key);
}

Resources TrialLoader::load(plan::Program& program) {
  return {kernels_.load(program), model_.loader.load_constants(program.schedule)};
}

int TrialLoader::significant_bits() const {
  int bits = model_.builder.target().allows_tf32 ? 11 : 24;
  if (const auto& narrowing = model_.builder.target().narrowing)
    bits = narrowing->type() == ElementType::float16 ? 11 : 8;
  for (const auto& program : programs_) {
    for (const ir::Node& node : program.second.nodes) {
      if (node.type == ElementType::float16) bits = std::min(bits, 11);
      if (node.type == ElementType::bfloat16) bits = 8;
    }
  }
  return bits;
}

}  // namespace reprise::runtime
