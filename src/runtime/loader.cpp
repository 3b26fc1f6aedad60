#include "runtime/loader.hpp"

#include <algorithm>
#include <utility>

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
  target.allows_tf32 = allows_tf32;
  return target;
}

std::size_t translation_unit_count(const DeviceInfo& device) {
  // hipRTC compiles one source at a time, and is slow to begin each.
  return device.provider == Provider::hip ? 1 : core_count();
}

Loader::Loader(Device device, plan::Builder& builder, std::filesystem::path cache_dir, onnx::MappedFiles files)
    : device_{std::move(device)},
      builder_{builder},
      files_{std::move(files)},
      compile_options_{model_compile_options(std::move(cache_dir))} {
  // Otherwise the first graph would compile the copy and fill kernels, into the default folder.
  if (!compile_options_.cache_dir.empty()) detail::services_of(device_, compile_options_.cache_dir);
}

Resources Loader::load(plan::Program& program) {
  // The job owns both, because it goes on if this thread is cancelled.
  const auto job = std::make_shared<std::pair<plan::Program, Resources>>(std::move(program), Resources{});
  jobs_.run([this, job] { job->second = load_now(job->first); });
  program = std::move(job->first);
  drop_sources(program);
  return std::move(job->second);
}

Resources Loader::load_now(const plan::Program& program) {
  const std::scoped_lock lock{mutex_};
  throw_if_cancelled();
  const auto is_loaded = [&](const std::string& name) { return functions_.contains(name); };
  plan::Sources missing = program.sources;
  std::erase_if(missing, [&](const auto& unit) { return std::ranges::all_of(unit->functions, is_loaded); });
  Resources resources;
  const auto upload = [&] {
    // Most plans need the copy kernel for an input, so it is made ready here too.
    if (device_.info().provider != Provider::cpu) detail::services_of(device_);
    resources.constants = constants_.load(program.schedule);
  };
  std::optional<Task> uploading;
  if (!missing.empty()) {
    uploading.emplace(upload);
    load_kernels(missing);
  }
  if (!program.sources.empty()) builder_.mark_loaded(program.sources);
  uploading ? uploading->wait() : upload();
  files_.require_unchanged();
  resources.functions.reserve(program.calls.size());
  for (const compiler::KernelCall& call : program.calls) resources.functions.push_back(functions_.at(call.function));
  return resources;
}

void Loader::load_kernels(const plan::Sources& sources) try {
  const log::Stopwatch stopwatch{"compiling and loading kernels"};
  std::vector<std::optional<Module>> modules(sources.size());
  for_each_index(sources.size(), translation_unit_count(device_.info()), [&](std::size_t i, std::size_t /*worker*/) {
    modules[i] = Module::compile(device_, sources[i]->source, compile_options_);
  });
  for (std::size_t i = 0; i < sources.size(); ++i) {
    for (const std::string& name : sources[i]->functions) functions_.insert_or_assign(name, modules[i]->function(name));
  }
} catch (...) {
  builder_.mark_failed(sources);
  throw;
}

Constants Loader::load_constants(const compiler::Schedule& schedule) {
  const std::scoped_lock lock{mutex_};
  Constants constants = constants_.load(schedule);
  files_.require_unchanged();
  return constants;
}

std::size_t Loader::function_count() const {
  const std::scoped_lock lock{mutex_};
  return functions_.size();
}

std::size_t Loader::weight_bytes() const {
  const std::scoped_lock lock{mutex_};
  return constants_.size_bytes();
}

}  // namespace reprise::runtime
