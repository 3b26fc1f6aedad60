#include "runtime/bound_plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <utility>

#include "core/error.hpp"

namespace reprise::runtime {
namespace {

using Kind = compiler::Buffer::Kind;

/// A copy node costs some microseconds however small it is, so kernels reach small tensors across the bus themselves.
bool stays_on_host(const compiler::Buffer& buffer, const DeviceInfo& device) {
  constexpr std::size_t kMostRead = 64 << 10;
  constexpr std::size_t kMostWritten = 1 << 20;
  if (device.architecture == "cpu" || buffer.bytes == 0) return true;
  if (std::getenv("RP_NO_STREAM")) return false;  // TEMPORARY
  return buffer.streamed && buffer.bytes <= (buffer.kind == Kind::input ? kMostRead : kMostWritten);
}

Tensor tensor_in(const Memory& pinned, const ir::Node& node) {
  std::fill_n(pinned.host_address(), pinned.size_bytes(), std::byte{0});
  return {node.type, node.shape, {pinned.host_address(), pinned.size_bytes()}, std::make_shared<Memory>(pinned)};
}

std::vector<Argument> arguments_of(const compiler::Schedule& schedule, const compiler::Launch& launch,
                                   const compiler::KernelCall& call, const std::vector<Memory>& memory) {
  std::vector<Argument> arguments;
  for (const std::size_t buffer : launch.buffers) {
    const bool is_written = arguments.empty() || schedule.buffers[buffer].kind == Kind::status;
    arguments.emplace_back(Use{memory[buffer], is_written ? Access::write : Access::read});
  }
  for (const auto& [value, bytes] : call.integers) {
    arguments.emplace_back(bytes == sizeof value ? by_value(value) : by_value(static_cast<std::int32_t>(value)));
  }
  return arguments;
}

}  // namespace

BoundPlan::BoundPlan(std::shared_ptr<LoadedModel> model, const std::vector<ops::InputSignature>& signature)
    : model_{std::move(model)}, status_{model_->device(), 1} {
  const LoadedSchedule loaded = model_->load(signature);
  status_[0] = 0;
  executable_ = record(loaded);
  kernel_count_ = loaded.schedule.launches.size();
  for (const auto& constant : std::views::values(loaded.constants)) constants_.push_back(constant);
  for (const std::vector<int>& origins : loaded.schedule.faults) {
    faulting_nodes_.push_back(origins.empty() ? "a gather" : loaded.node_names[origins[0]]);
  }
  for (std::size_t place = 0; place < signature.size(); ++place) {
    if (const std::optional<Tensor>& value = signature[place].value) set_input(place, *value);
  }
  for (const std::size_t place : loaded.fixed_inputs) {
    fixed_inputs_.push_back({place, {inputs_[place].bytes().begin(), inputs_[place].bytes().end()}});
  }
}

Executable BoundPlan::record(const LoadedSchedule& loaded) {
  const compiler::Schedule& schedule = loaded.schedule;
  const Device& device = model_->device();
  const Memory arena = Memory::device(device, schedule.arena_bytes);
  // The launches form a chain anyway, and only a chain lets each kernel start early.
  Graph graph{device, {.chain = true}};
  std::vector<Memory> memory;
  std::vector<std::pair<Memory, Memory>> downloads;
  for (const compiler::Buffer& buffer : schedule.buffers) {
    if (buffer.kind == Kind::constant) memory.push_back(*loaded.constants.at(memory.size()));
    if (buffer.kind == Kind::arena) memory.push_back(arena.slice(buffer.offset, buffer.bytes));
    if (buffer.kind == Kind::status) memory.push_back(status_);
    if (buffer.kind != Kind::input && buffer.kind != Kind::output) continue;
    const Memory pinned = Memory::pinned(device, buffer.bytes);
    (buffer.kind == Kind::input ? inputs_ : outputs_).push_back(tensor_in(pinned, schedule.program[buffer.value]));
    if (stays_on_host(buffer, device.info())) {
      memory.push_back(pinned);
      continue;
    }
    memory.push_back(Memory::device(device, buffer.bytes));
    if (buffer.kind == Kind::input) graph.copy(pinned, memory.back());
    if (buffer.kind == Kind::output) downloads.emplace_back(memory.back(), pinned);
  }
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    const compiler::Launch& launch = schedule.launches[i];
    const Geometry geometry{static_cast<std::uint32_t>(launch.blocks), static_cast<std::uint32_t>(launch.kernel.threads)};
    graph.launch_untyped(loaded.functions[i], geometry, arguments_of(schedule, launch, loaded.calls[i], memory),
                         {.early_start = !std::getenv("RP_NO_EARLY")});  // TEMPORARY
  }
  for (const auto& [from, to] : downloads) graph.copy(from, to);
  return graph.instantiate();
}

bool BoundPlan::accepts(const std::vector<const Tensor*>& inputs) const {
  const auto is_alike = [](const Tensor* given, const Tensor& own) { return given->type() == own.type() && given->shape() == own.shape(); };
  return std::ranges::equal(inputs, inputs_, is_alike) && std::ranges::all_of(fixed_inputs_, [&](const FixedInput& fixed) {
           return std::ranges::equal(inputs[fixed.place]->bytes(), fixed.bytes);
         });
}

void BoundPlan::set_input(std::size_t place, const Tensor& value) {
  std::ranges::copy(value.bytes(), const_cast<std::byte*>(inputs_[place].bytes().data()));
}

void BoundPlan::start(const Stream& stream, bool as_graph) {
  for (const FixedInput& fixed : fixed_inputs_) {
    if (!std::ranges::equal(inputs_[fixed.place].bytes(), fixed.bytes)) {
      fail(ErrorCode::invalid_argument, "the input '{}' decides a shape, so another value needs another plan",
           model_->inputs()[fixed.place].name);
    }
  }
  in_flight_ = as_graph ? executable_->replay(stream) : executable_->launch(stream);
}

void BoundPlan::wait() {
  if (in_flight_) in_flight_->wait();
  if (const std::int32_t fault = std::exchange(status_[0], 0); fault != 0) {
    const std::string& node = faulting_nodes_.at(fault - 1);
    throw Error{ErrorCode::invalid_argument, fmt::format("{}: an index is out of range", node), {}, node};
  }
}

}  // namespace reprise::runtime
