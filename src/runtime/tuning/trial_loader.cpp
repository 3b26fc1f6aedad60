#include "runtime/tuning/trial_loader.hpp"

#include <algorithm>
#include <set>

#include "compiler/compile.hpp"
#include "core/parallel.hpp"
#include "core/stopwatch.hpp"

namespace reprise::runtime {
namespace {

/// Gives what each call threw, if anything.
std::vector<std::exception_ptr> try_each(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::vector<std::exception_ptr> failures(count);
  for_each_index(count, count, [&](std::size_t i, std::size_t /*worker*/) {
    try {
      work(i);
    } catch (...) {
      failures[i] = std::current_exception();
    }
  });
  return failures;
}

Digest key_of(const ir::Program& program) {
  Hasher hasher;
  for (const ir::Value input : program.inputs) hasher.add(program[input].type).add(program[input].shape);
  for (const ir::Value output : program.outputs) hasher.add(program[output].key).add(program[output].origins);
  return hasher.digest();
}

Digest key_of(const compiler::KernelTemplate& kernel) {
  Hasher hasher;
  hasher.add(kernel.parameters).add(kernel.body).add(kernel.integers).add(kernel.open);
  return hasher.add(kernel.threads).add(kernel.shared_bytes).add(kernel.cluster).digest();
}

}  // namespace

TrialLoader::Compiled TrialLoader::compile(const Key& key) const {
  compiler::Choices choices{key.second};
  compiler::Target target = loader_.target();
  target.choices = &choices;
  Compiled compiled{compiler::compile(programs_.at(key.first), target)};
  compiled.asked = std::move(choices.asked);
  for (const compiler::Launch& launch : compiled.schedule.launches) compiled.kernels.push_back(key_of(launch.kernel));
  return compiled;
}

std::exception_ptr TrialLoader::compile_kernels(const std::vector<const Compiled*>& trials) {
  compiler::Schedule missing;
  std::vector<Digest> keys;
  std::set<Digest> seen;
  for (std::size_t trial = 0; trial < trials.size(); ++trial) {
    for (std::size_t i = 0; i < trials[trial]->kernels.size(); ++i) {
      const Digest& key = trials[trial]->kernels[i];
      if (kernels_.contains(key) || !seen.insert(key).second) continue;
      keys.push_back(key);
      std::vector<int>& origins = missing.launches.emplace_back(trials[trial]->schedule.launches[i]).origins;
      // One node's options must not be taken for the steps of a loop.
      if (!origins.empty()) origins.push_back(static_cast<int>(trial));
    }
  }
  if (keys.empty()) return nullptr;
  const log::Stopwatch stopwatch{"compiling the kernels of trials"};
  const compiler::KernelLibrary::Linked linked =
      compiler::KernelLibrary{loader_.target()}.link(missing, unit_count(loader_.device().info()));
  std::vector<std::map<std::string, Function>> of_unit(linked.units.size());
  const std::vector<std::exception_ptr> failures = try_each(linked.units.size(), [&](std::size_t i) {
    const Module module = Module::compile(loader_.device(), linked.units[i].source);
    for (const std::string& name : linked.units[i].functions) of_unit[i].emplace(name, module.function(name));
  });
  std::map<std::string, Function> functions;
  for (auto& some : of_unit) functions.merge(some);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto function = functions.find(linked.calls[i].function);
    if (function != functions.end()) kernels_.emplace(keys[i], Ready{function->second, linked.calls[i]});
  }
  const auto failure = std::ranges::find_if(failures, [](const std::exception_ptr& each) { return each != nullptr; });
  return failure == failures.end() ? nullptr : *failure;
}

void TrialLoader::prepare(const std::vector<compiler::Answers>& sets) {
  const log::Stopwatch stopwatch{"preparing trials"};
  std::map<Key, Compiled> prepared;
  std::vector<Key> keys;
  for (const compiler::Answers& answers : sets) {
    for (const auto& program : programs_) {
      Key key{program.first, answers};
      if (!prepared.insert(prepared_.extract(key)).inserted) keys.push_back(std::move(key));
    }
  }
  prepared_ = std::move(prepared);
  std::vector<Compiled> compiled(keys.size());
  const std::vector<std::exception_ptr> failures =
      try_each(keys.size(), [&](std::size_t i) { compiled[i] = compile(keys[i]); });
  std::vector<const Compiled*> trials;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (!failures[i]) trials.push_back(&(prepared_[keys[i]] = std::move(compiled[i])));
  }
  compile_kernels(trials);
}

LoadedSchedule TrialLoader::load(const ir::Program& program, compiler::Choices& choices) {
  const Key key{programs_.try_emplace(key_of(program), program).first->first, choices.answers};
  auto prepared = prepared_.extract(key);
  Compiled compiled = prepared ? std::move(prepared.mapped()) : compile(key);
  if (const std::exception_ptr failure = compile_kernels({&compiled})) std::rethrow_exception(failure);
  for (compiler::Question& question : compiled.asked) {
    if (std::ranges::count(choices.asked, question.subject, &compiler::Question::subject) == 0)
      choices.asked.push_back(std::move(question));
  }
  LoadedSchedule loaded{.schedule = std::move(compiled.schedule)};
  for (const Digest& kernel : compiled.kernels) {
    loaded.functions.push_back(kernels_.at(kernel).function);
    loaded.calls.push_back(kernels_.at(kernel).call);
  }
  loader_.share_constants(loaded);
  return loaded;
}

int TrialLoader::significant_bits() const {
  int bits = loader_.target().allows_tf32 ? 11 : 24;
  for (const auto& program : programs_) {
    for (const ir::Node& node : program.second.nodes) {
      if (node.type == ElementType::float16) bits = std::min(bits, 11);
      if (node.type == ElementType::bfloat16) bits = 8;
    }
  }
  return bits;
}

}  // namespace reprise::runtime
