#include "runtime/schedule_loader.hpp"

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include "compiler/compile.hpp"
#include "ir/evaluator.hpp"
#include "reprise/stream.hpp"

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
    launch.kernel = {.kind = std::move(source.kind), .threads = source.threads, .shared_bytes = source.shared_bytes};
  }
}

}  // namespace

compiler::Target target_of(const DeviceInfo& device) {
  compiler::Target target = compiler::target_for(device.provider == Provider::cpu ? device.spec : device.architecture);
  // A posed device keeps the chip's figure, so that it runs the kernels that the chip would.
  if (device.provider != Provider::cpu || device.architecture == "cpu") target.compute_units = device.compute_units;
  return target;
}

ScheduleLoader::ScheduleLoader(Device device, bool allows_tf32, compiler::Answers answers)
    : device_{std::move(device)},
      choices_{std::move(answers)},
      target_{[&] {
        compiler::Target target = target_of(device_.info());
        target.allows_tf32 = allows_tf32;
        target.choices = &choices_;
        return target;
      }()},
      history_{target_},
      library_{target_} {}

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
  load_constants(loaded);
}

LoadedSchedule ScheduleLoader::load(ir::Program program) {
  const std::scoped_lock lock{mutex_};
  choices_.asked.clear();
  LoadedSchedule loaded{.schedule = compiler::compile(std::move(program), target_, history_)};
  load_constants(loaded);
  load_kernels(loaded);
  drop_sources(loaded.schedule);
  return loaded;
}

std::size_t ScheduleLoader::function_count() const {
  const std::scoped_lock lock{mutex_};
  return functions_.size();
}

std::size_t ScheduleLoader::weight_bytes() const {
  const std::scoped_lock lock{mutex_};
  std::size_t bytes = 0;
  for (const auto& entry : constants_) {
    if (const std::shared_ptr<Memory> memory = entry.second.lock()) bytes += memory->size_bytes();
  }
  return bytes;
}

void ScheduleLoader::load_kernels(LoadedSchedule& loaded) {
  static const unsigned most_units = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
  auto [calls, units] = library_.link(loaded.schedule, most_units);
  try {
    compile(units);
  } catch (...) {
    library_.forget(units);
    throw;
  }
  loaded.functions.reserve(calls.size());
  for (const compiler::KernelCall& call : calls) loaded.functions.push_back(functions_.at(call.function));
  loaded.calls = std::move(calls);
}

void ScheduleLoader::compile(const std::vector<compiler::Unit>& units) {
  std::vector<std::future<Module>> modules;
  modules.reserve(units.size());
  for (const compiler::Unit& unit : units) {
    modules.push_back(std::async(std::launch::async, [this, &unit] { return Module::compile(device_, unit.source); }));
  }
  for (std::size_t i = 0; i < units.size(); ++i) {
    const Module module = modules[i].get();
    for (const std::string& name : units[i].functions) functions_.insert_or_assign(name, module.function(name));
  }
}

void ScheduleLoader::load_constants(LoadedSchedule& loaded) {
  const compiler::Schedule& schedule = loaded.schedule;
  std::optional<Stream> stream;
  for (std::size_t i = 0; i < schedule.buffers.size(); ++i) {
    const compiler::Buffer& buffer = schedule.buffers[i];
    if (buffer.kind != compiler::Buffer::Kind::constant) continue;
    std::weak_ptr<Memory>& known = constants_[schedule.program[buffer.value].key];
    std::shared_ptr<Memory> memory = known.lock();
    if (!memory) {
      memory = std::make_shared<Memory>(Memory::device(device_, buffer.bytes));
      if (!stream) stream.emplace(device_);
      stream->upload(ir::Evaluator{schedule.program}.evaluate(buffer.value).bytes(), *memory);
      known = memory;
    }
    loaded.constants[i] = std::move(memory);
  }
  if (!stream) return;
  stream->wait();
  std::erase_if(constants_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace reprise::runtime
