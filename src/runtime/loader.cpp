#include "runtime/loader.hpp"

#include <algorithm>
#include <utility>

#include "compiler/compile.hpp"
#include "core/cancellation.hpp"
#include "core/stopwatch.hpp"
#include "core/thread_pool.hpp"
#include "graph/services.hpp"
#include "runtime/compile_options.hpp"
#include "runtime/pacing.hpp"

namespace reprise::runtime {
namespace {

/// These are most of a plan's host memory, and the next plan is quicker to make where they lay.
void drop_sources(compiler::Schedule& schedule) {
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

compiler::Target target_of(const DeviceInfo& device) {
  compiler::Target target = compiler::target_for(device.provider == Provider::cpu ? device.spec : device.architecture);
  // A posed device keeps the chip's figure, so that it runs the kernels that the chip would.
  if (device.provider != Provider::cpu || device.architecture == "cpu") target.compute_units = device.compute_units;
  target.shared_bytes = std::min(target.shared_bytes, static_cast<int>(device.max_shared_memory_per_block));
  return target;
}

std::size_t unit_count(const DeviceInfo& device) {
  // hipRTC compiles one unit at a time, and is slow to begin each.
  return device.provider == Provider::hip ? 1 : core_count();
}

ScheduleLoader::ScheduleLoader(Device device, bool allows_tf32, compiler::Answers answers,
                               std::filesystem::path cache_dir, onnx::MappedFiles files)
    : device_{std::move(device)},
      files_{std::move(files)},
      compile_options_{model_compile_options(std::move(cache_dir))},
      choices_{std::move(answers)},
      target_{[&] {
        compiler::Target target = target_of(device_.info());
        target.allows_tf32 = allows_tf32;
        target.choices = &choices_;
        return target;
      }()},
      history_{target_},
      library_{target_} {
  // A graph would compile them later, in the default folder.
  if (!compile_options_.cache_dir.empty()) detail::services_of(device_, compile_options_.cache_dir);
}

compiler::Answers ScheduleLoader::answers() const {
  const std::scoped_lock lock{mutex_};
  return choices_.answers;
}

void ScheduleLoader::settle(compiler::Answers answers) {
  const std::scoped_lock lock{mutex_};
  choices_ = {std::move(answers)};
  history_ = compiler::History{target_};
  library_ = compiler::KernelLibrary{target_};
}

void ScheduleLoader::share_constants(LoadedSchedule& loaded) {
  const std::scoped_lock lock{mutex_};
  loaded.constants = constants_.load(loaded.schedule);
  files_.require_unchanged();
}

LoadedSchedule ScheduleLoader::load(ir::Program program) {
  const auto loaded = std::make_shared<LoadedSchedule>();
  jobs_.run(
      [this, loaded, program = std::move(program)]() mutable { *loaded = compile_and_upload(std::move(program)); });
  return std::move(*loaded);
}

LoadedSchedule ScheduleLoader::compile_and_upload(ir::Program program) {
  const std::scoped_lock lock{mutex_};
  throw_if_cancelled();
  choices_.asked.clear();
  LoadedSchedule loaded{.seconds = rough_seconds(program, device_.info())};
  {
    const log::Stopwatch stopwatch{"generating kernels"};
    loaded.schedule = compiler::compile(std::move(program), target_, history_);
  }
  auto [calls, units] = library_.link(loaded.schedule, unit_count(device_.info()));
  const auto upload = [&] {
    // Most plans copy an input.
    if (device_.info().provider != Provider::cpu) detail::services_of(device_);
    loaded.constants = constants_.load(loaded.schedule);
  };
  if (units.empty()) {
    upload();
  } else {
    const Task uploading{upload};
    compile(units);
    uploading.wait();
  }
  files_.require_unchanged();
  loaded.functions.reserve(calls.size());
  for (const compiler::KernelCall& call : calls) loaded.functions.push_back(functions_.at(call.function));
  loaded.calls = std::move(calls);
  loaded.seconds += static_cast<double>(loaded.calls.size()) * rough_launch_seconds(device_.info());
  drop_sources(loaded.schedule);
  return loaded;
}

std::size_t ScheduleLoader::function_count() const {
  const std::scoped_lock lock{mutex_};
  return functions_.size();
}

std::size_t ScheduleLoader::weight_bytes() const {
  const std::scoped_lock lock{mutex_};
  return constants_.size_bytes();
}

void ScheduleLoader::compile(const std::vector<compiler::TranslationUnit>& units) try {
  throw_if_cancelled();
  const log::Stopwatch stopwatch{"compiling and loading kernels"};
  std::vector<std::optional<Module>> modules(units.size());
  for_each_index(units.size(), unit_count(device_.info()), [&](std::size_t i, std::size_t /*worker*/) {
    modules[i] = Module::compile(device_, units[i].source, compile_options_);
  });
  for (std::size_t i = 0; i < units.size(); ++i) {
    for (const std::string& name : units[i].functions) functions_.insert_or_assign(name, modules[i]->function(name));
  }
} catch (...) {
  library_.forget(units);
  throw;
}

}  // namespace reprise::runtime
