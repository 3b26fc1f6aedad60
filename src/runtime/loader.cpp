#include "runtime/loader.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/passes/narrowing.hpp"
#include "core/cancellation.hpp"
#include "core/stopwatch.hpp"
#include "core/thread_pool.hpp"
#include "graph/services.hpp"
#include "runtime/compile_options.hpp"

namespace reprise::runtime {
namespace {

/// Frees the kernels' text and the IR, except for the types and shapes of its inputs and outputs. They are most of a
/// plan's host memory, and the next plan is built faster in memory that is reused.
void drop_sources(plan::Program& program) {
  program.sources.clear();
  program.questions.clear();
  compiler::Schedule& schedule = program.schedule;
  ir::Program ends;
  const auto add = [&](ir::Value value) {
    const ir::Node& node = schedule.program[value];
    ends.nodes.push_back({.type = node.type, .shape = node.shape, .size = node.size});
    return ir::Value{static_cast<std::int32_t>(ends.nodes.size() - 1)};
  };
  ends.nodes.reserve(schedule.inputs.size() + schedule.outputs.size());
  std::ranges::transform(schedule.program.inputs, std::back_inserter(ends.inputs), add);
  std::ranges::transform(schedule.program.outputs, std::back_inserter(ends.outputs), add);
  schedule.program = std::move(ends);
  for (compiler::Buffer& buffer : schedule.buffers) buffer.value = {};
  for (compiler::Launch& launch : schedule.launches) {
    compiler::KernelTemplate source = std::exchange(launch.kernel, {});
    launch.kernel = {.kind = std::move(source.kind),
                     .threads = source.threads,
                     .shared_bytes = source.shared_bytes,
                     .cluster = source.cluster};
  }
}

}  // namespace

compiler::Target target_of(const DeviceInfo& device, bool allows_tf32) {
  compiler::Target target = compiler::target_for(device.provider == Provider::cpu ? device.spec : device.architecture);
  // A cpu device that poses as a GPU keeps that GPU's count of compute units, so that it runs the same kernels.
  if (device.provider != Provider::cpu || device.architecture == "cpu") target.compute_units = device.compute_units;
  target.shared_bytes = std::min(target.shared_bytes, static_cast<int>(device.max_shared_memory_per_block));
  // A cluster lies in one of at most eight GPCs, which hold pairs of SMs. So over 112 SMs, some GPC has 16.
  if (target.name == "sm_90" && target.compute_units > 112) target.largest_cluster = 16;
  target.allows_tf32 = allows_tf32;
  return target;
}

compiler::Target with_precision(compiler::Target target, const ModelOptions& options) {
  target.allows_tf32 = options.allow_tf32;
  if (options.precision == Precision::fp32) return target;
  const ElementType type = options.precision == Precision::fp16 ? ElementType::float16 : ElementType::bfloat16;
  target.narrowing = std::make_shared<compiler::Narrowing>(type);
  return target;
}

Loader::Loader(Device device, plan::Builder& builder, std::filesystem::path cache_dir, onnx::MappedFiles files,
               const plan::StoredModel* stored)
    : device_{std::move(device)},
      builder_{builder},
      files_{std::move(files)},
      stored_{stored},
      kernels_{device_, model_compile_options(std::move(cache_dir))} {
  if (stored != nullptr && stored->services_digest == detail::services_digest()) {
    const log::Stopwatch stopwatch{"loading kernels"};
    detail::services_from(device_, stored->services.bytes);
  }
  // Otherwise the first graph would compile the copy and fill kernels, into the default folder.
  if (!compile_options().cache_dir.empty()) detail::services_of(device_, compile_options().cache_dir);
}

Resources Loader::load(plan::Program& program) {
  // The job owns both, because it goes on if this thread is cancelled.
  const auto job = std::make_shared<std::pair<plan::Program, Resources>>(std::move(program), Resources{});
  jobs_.run([this, job] {
    plan::Program* const only = &job->first;
    job->second = std::move(load_now({&only, 1}, [this](const plan::Sources& sources) { kernels_.load(sources); })[0]);
  });
  program = std::move(job->first);
  drop_sources(program);
  return std::move(job->second);
}

std::vector<LoadedPlan> Loader::load(std::vector<plan::Plan> plans, Steps& steps) {
  std::vector<plan::Program*> programs;
  for (plan::Plan& plan : plans) {
    for (auto& [id, segment] : plan.segments) {
      for (plan::Program& program : segment.programs) programs.push_back(&program);
    }
  }
  std::vector<Resources> resources =
      load_now(programs, [&](const plan::Sources& sources) { kernels_.load_together(sources, steps); });
  for_each_index(programs.size(), core_count(), [&](std::size_t i, std::size_t) { drop_sources(*programs[i]); });
  std::vector<LoadedPlan> loaded;
  auto next = std::make_move_iterator(resources.begin());
  for (plan::Plan& plan : plans) {
    LoadedPlan& added = loaded.emplace_back(LoadedPlan{std::move(plan)});
    for (const auto& [id, segment] : added.plan.segments) {
      const auto first = std::exchange(next, next + std::ssize(segment.programs));
      added.resources[id].assign(first, next);
    }
  }
  return loaded;
}

void Loader::bound_kernels(std::span<plan::Program* const> programs) {
  if (kernels_.size() > most_kernels_) {
    forgotten_ += kernels_.size();
    kernels_.clear();
    builder_.forget_kernels();
  }
  if (forgotten_ == 0) return;
  for (plan::Program* program : programs) {
    const auto is_at_hand = [&](const compiler::KernelCall& call) {
      const auto defines_it = [&](const auto& unit) { return std::ranges::count(unit->functions, call.function) > 0; };
      return kernels_.has(call.function) || std::ranges::any_of(program->sources, defines_it);
    };
    if (!std::ranges::all_of(program->calls, is_at_hand)) builder_.link(*program);
  }
}

std::vector<Resources> Loader::load_now(std::span<plan::Program* const> programs, const LoadKernels& load_kernels) {
  const std::scoped_lock lock{mutex_};
  throw_if_cancelled();
  if (stored_ == nullptr) bound_kernels(programs);
  plan::Sources sources;
  std::set<const compiler::TranslationUnit*> seen;
  for (const plan::Program* program : programs) {
    std::ranges::copy_if(program->sources, std::back_inserter(sources),
                         [&](const auto& unit) { return seen.insert(unit.get()).second; });
  }
  std::vector<Resources> resources(programs.size());
  const auto upload = [&] {
    // Most plans need the copy kernel for an input, so it is made ready here too.
    if (device_.info().provider != Provider::cpu) detail::services_of(device_);
    for (std::size_t i = 0; i < programs.size(); ++i) resources[i].constants = constants_.load(programs[i]->schedule);
  };
  std::optional<Task> uploading;
  if (stored_ != nullptr) {
    uploading.emplace(upload);
    for (const plan::Program* program : programs) kernels_.load(*stored_, *program);
  } else if (!kernels_.has_all(sources)) {
    uploading.emplace(upload);
    try {
      load_kernels(sources);
    } catch (const Cancelled&) {
      throw;
    } catch (...) {
      builder_.mark_failed(sources);
      throw;
    }
  }
  function_count_ = forgotten_ + kernels_.size();
  if (!sources.empty()) builder_.mark_loaded(sources);
  uploading ? uploading->wait() : upload();
  files_.require_unchanged();
  for (std::size_t i = 0; i < programs.size(); ++i) {
    resources[i].functions.reserve(programs[i]->calls.size());
    for (const compiler::KernelCall& call : programs[i]->calls)
      resources[i].functions.push_back(kernels_.at(call.function));
  }
  return resources;
}

Constants Loader::load_constants(const compiler::Schedule& schedule) {
  const std::scoped_lock lock{mutex_};
  Constants constants = constants_.load(schedule);
  files_.require_unchanged();
  return constants;
}

std::size_t Loader::weight_bytes() const {
  const std::scoped_lock lock{mutex_};
  return constants_.size_bytes();
}

}  // namespace reprise::runtime
