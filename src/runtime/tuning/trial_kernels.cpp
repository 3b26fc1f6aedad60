#include "runtime/tuning/trial_kernels.hpp"

#include <algorithm>

#include "core/thread_pool.hpp"
#include "module/compile.hpp"

namespace reprise::runtime {
namespace {

/// Covers the kernel and its call. A formula's digest leaves out the ranges, which the call depends on.
Digest key_of(const compiler::Schedule& schedule, const compiler::Launch& launch) {
  const compiler::KernelTemplate& kernel = launch.kernel;
  Hasher hasher;
  const auto add = [&](const ir::Size& size) { hasher.add(size.digest()).add(size.least()).add(size.most()); };
  std::ranges::for_each(kernel.integers, add);
  add(launch.blocks);
  hasher.add(kernel.function.digest).add(kernel.divisors).add(schedule.may_be_skipped);
  return hasher.add(kernel.threads).add(kernel.cluster).digest();
}

}  // namespace

std::exception_ptr TrialKernels::compile(const std::vector<const compiler::Schedule*>& schedules,
                                         std::size_t most_units) {
  compiler::Schedule missing;
  // Only a program that is being loaded has this set, and it comes alone.
  missing.may_be_skipped = std::ranges::any_of(schedules, &compiler::Schedule::may_be_skipped);
  std::vector<Digest> keys;
  for (std::size_t trial = 0; trial < schedules.size(); ++trial) {
    for (const compiler::Launch& launch : schedules[trial]->launches) {
      const Digest key = key_of(*schedules[trial], launch);
      if (const std::scoped_lock lock{mutex_}; !entries_.try_emplace(key).second) continue;
      keys.push_back(key);
      std::vector<int>& origins = missing.launches.emplace_back(launch).origins;
      // Make the origins differ, or the library would treat one node's options as a loop's iterations and share a
      // kernel.
      if (!origins.empty()) origins.push_back(static_cast<int>(trial));
    }
  }
  const compiler::KernelLibrary::Linked linked = compiler::KernelLibrary{target_}.link(missing, most_units);
  std::exception_ptr first_failure;
  for_each_index(linked.units.size(), most_units, [&](std::size_t unit, std::size_t /*worker*/) {
    std::shared_ptr<Code> code;
    std::exception_ptr failure;
    try {
      code = std::make_shared<Code>(Code{compile_code_object(target_.name, linked.units[unit].source, options_)});
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock{mutex_};
    if (!first_failure) first_failure = failure;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (std::ranges::count(linked.units[unit].functions, linked.calls[i].function) == 0) continue;
      entries_[keys[i]] = {code, linked.calls[i]};
      if (!code) entries_.erase(keys[i]);
    }
    compiled_.notify_all();
  });
  return first_failure;
}

TrialKernels::Entry* TrialKernels::await(const Digest& key) {
  std::unique_lock lock{mutex_};
  compiled_.wait(lock, [&] { return !entries_.contains(key) || entries_.at(key).code; });
  return entries_.contains(key) ? &entries_.at(key) : nullptr;
}

std::vector<Function> TrialKernels::load(plan::Program& program) {
  std::vector<Function> functions;
  const auto compile_the_rest = [&] {
    if (const std::exception_ptr failure = compile({&program.schedule}, translation_unit_count(device_.info())))
      std::rethrow_exception(failure);
  };
  compile_the_rest();
  for (const compiler::Launch& launch : program.schedule.launches) {
    Entry* entry = nullptr;
    // The failure may be due to another schedule's kernel in the same translation unit, so try again.
    while ((entry = await(key_of(program.schedule, launch))) == nullptr) compile_the_rest();
    std::optional<Module>& module = entry->code->module;
    if (!module) module = Module::load(device_, entry->code->image);
    if (!entry->function) entry->function = module->function(entry->call.function);
    functions.push_back(*entry->function);
    program.calls.push_back(entry->call);
  }
  return functions;
}

}  // namespace reprise::runtime
