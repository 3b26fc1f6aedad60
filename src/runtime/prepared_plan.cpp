#include "runtime/prepared_plan.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "runtime/signature.hpp"

namespace reprise::runtime {
namespace {

/// Gives the tensor at `place` room for `bytes`, in pinned memory unless the caller has bound it.
void make_room(std::map<std::size_t, Memory>& all, std::size_t place, std::size_t bytes, const Device& device,
               IoName name) {
  if (const auto bound = all.find(place); bound != all.end()) {
    if (bound->second.size_bytes() >= bytes) return;
    fail(ErrorCode::invalid_argument, "the {} '{}' needs room for {} bytes in this range, but its memory has only {}",
         name.role, name.name, bytes, bound->second.size_bytes());
  }
  const Memory& memory = all[place] = bytes == 0 ? Memory{} : Memory::pinned(device, bytes);
  std::fill_n(memory.host_address(), bytes, std::byte{0});
}

}  // namespace

PreparedPlan::PreparedPlan(std::shared_ptr<LoadedModel> model, const std::vector<State::Link>& state,
                           const std::vector<ops::InputSignature>& signature, IoMemory bound)
    : model_{std::move(model)},
      workspace_{std::make_shared<Workspace>(model_->device(), state)},
      shared_{model_->inputs.size(), bound.shared} {
  current_ = &executors_.emplace_back(model_, workspace_, signature, Executor::Options{.bound = std::move(bound)},
                                      std::nullopt, shared_.buffers());
  require_in_place(current_->plan());
}

PreparedPlan::PreparedPlan(std::shared_ptr<LoadedModel> model, const std::vector<State::Link>& state, ShapeSpace space,
                           IoMemory bound)
    : model_{std::move(model)},
      workspace_{std::make_shared<Workspace>(model_->device(), state)},
      shared_{model_->inputs.size(), bound.shared},
      io_{std::move(bound)},
      space_{std::move(space)} {
  valid_ = learn_ties(model_->model, *space_, workspace_->state.inputs());
  for (const std::size_t place : workspace_->state.inputs()) {
    if (!space_->varies(place)) continue;
    fail(ErrorCode::invalid_argument,
         "the input '{}' is state, which has a fixed shape in a plan; for state that changes its shape, use "
         "Session::run",
         model_->inputs[place].name);
  }
  std::vector<CoveredPlan> covered;
  std::vector<LoadedPlan> plans = load(Signatures::Kind::clipped, covered);
  place_io(plans);
  for (LoadedPlan& plan : plans) add_executor(std::move(plan), executors_);
  current_ = &executors_.front();
  shapes_.resize(space_->input_count());
  given_by_.resize(space_->variables.size());
  try_resize(std::ranges::max(covered, {}, &CoveredPlan::most).most);
  start_at_samples();
  valid_.point = point_;
}

std::vector<LoadedPlan> PreparedPlan::load(Signatures::Kind kind, std::vector<CoveredPlan>& covered) {
  Steps steps;
  covered = cover(model_->builder, {model_->model, space_.value(), kind, workspace_->state.inputs()}, valid_, steps,
                  workspace_->state.links(), shared_.buffers().finder());
  for (const CoveredPlan& each : covered) require_in_place(each.plan);
  return model_->loader.load(take_plans(covered), steps);
}

void PreparedPlan::require_in_place(const plan::Plan& plan) const {
  for (const auto& [input, output] : shared_.outputs()) {
    const std::string& name = model_->inputs[input].name;
    const lowering::SlotInfo& slot = plan.first().lowered.slots[input];
    const auto input_of = [](const plan::Update& update) { return update.link.input; };
    if (std::ranges::count(plan.first().updates.all, input, input_of) == 0 || !ir::is_fixed(slot.shape)) {
      fail(ErrorCode::invalid_argument,
           "the memory of the output '{}' overlaps that of '{}', which only a KV cache of fixed capacity may",
           model_->outputs[output].name, name);
    }
    require_size(shared_.buffers().inputs[input].device->memory, slot.bytes(), {"input", name});
    require_aligned(shared_.buffers().inputs[input].device->memory, slot.type, {"input", name});
  }
}

void PreparedPlan::place_io(std::span<const LoadedPlan> plans) {
  const ShapeSpace& space = space_.value();
  std::vector<std::size_t> inputs(space.input_count());
  std::map<std::size_t, std::size_t> outputs;
  for (const LoadedPlan& each : plans) {
    for (const lowering::SlotInfo& slot : each.plan.first().lowered.slots) {
      const bool is_input = slot.role == lowering::SlotInfo::Role::input;
      if (!is_input && slot.role != lowering::SlotInfo::Role::output) continue;
      std::size_t& bytes = is_input ? inputs[slot.place] : outputs[slot.place];
      bytes = std::max(bytes, slot.bytes());
    }
  }
  // The executor for the whole range has room for all the variables' largest values at once, even if a tie forbids
  // that.
  ShapeSpace::Point top;
  top.reserve(space.variables.size());
  for (const ShapeSpace::Variable& variable : space.variables) top.push_back(variable.range.most);
  for (const ShapeSpace::Tie& tie : space.ties) top[tie.variable] = std::max<std::int64_t>(tie.formula.at(top), 0);
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (shared_.outputs().contains(place)) continue;
    const TensorInfo& declared = model_->inputs[place];
    if (!io_.inputs.contains(place))
      inputs[place] = std::max(inputs[place], bytes_of(declared.type, element_count(space.shape_at(place, top))));
    make_room(io_.inputs, place, inputs[place], model_->device(), {"input", declared.name});
    if (const std::optional<Tensor>& value = space.sample(place); value && value->bytes().size() <= inputs[place])
      std::ranges::copy(value->bytes(), io_.inputs[place].host_address());
  }
  // After a cut an output's size is not known, so the executors find it memory.
  if (std::ranges::any_of(plans, [](const LoadedPlan& each) { return each.plan.has_cuts(); })) return;
  for (const auto& [place, bytes] : outputs)
    make_room(io_.outputs, place, bytes, model_->device(), {"output", model_->outputs[place].name});
}

Executor& PreparedPlan::add_executor(LoadedPlan loaded, std::list<Executor>& to) {
  // An executor wants memory of exactly a fixed tensor's size.
  IoMemory bound = io_;
  for (const lowering::SlotInfo& slot : loaded.plan.first().lowered.slots) {
    if (slot.role != lowering::SlotInfo::Role::input || !slot.live_bytes().is_fixed() ||
        shared_.outputs().contains(slot.place))
      continue;
    bound.inputs[slot.place] = bound.inputs[slot.place].slice(0, slot.bytes());
  }
  const std::vector<ops::InputSignature> signature = loaded.plan.signature;
  return to.emplace_back(model_, workspace_, signature, Executor::Options{.bound = std::move(bound)}, std::move(loaded),
                         shared_.buffers());
}

void PreparedPlan::start_at_samples() {
  Shapes shapes;
  for (std::size_t place = 0; place < model_->inputs.size(); ++place) {
    if (const std::optional<Tensor>& value = space_.value().sample(place))
      shapes[model_->inputs[place].name] = value->shape();
  }
  resize(shapes);
}

bool PreparedPlan::can_fail() const { return std::ranges::any_of(executors_, &Executor::can_fail); }

/// Sets `wanted_`. What `shapes` does not decide stays as it is.
void PreparedPlan::set_point(const Shapes& shapes) {
  const ShapeSpace& space = space_.value();
  wanted_ = point_;
  std::ranges::fill(given_by_, nullptr);
  for (const auto& [name, shape] : shapes) {
    const std::vector<std::size_t>& axes = space.axes(place_of(model_->inputs, name, "input"));
    const auto is_inside = [&](std::size_t i, std::int64_t extent) {
      return space.variables[i].range.contains(extent);
    };
    if (!std::ranges::equal(axes, shape, is_inside)) {
      ShapeRange range;
      for (const std::size_t i : axes) {
        range.least.push_back(space.variables[i].range.least);
        range.most.push_back(space.variables[i].range.most);
      }
      fail(ErrorCode::invalid_argument, "the shape {} for the input '{}' is outside the plan's range, {}",
           to_string(shape), name, to_string(range));
    }
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      const std::string* other = std::exchange(given_by_[axes[axis]], &name);
      if (other != nullptr && wanted_[axes[axis]] != shape[axis]) {
        fail(ErrorCode::invalid_argument, "the extent '{}' is {} in the input '{}', but {} in '{}'",
             space.variables[axes[axis]].name, wanted_[axes[axis]], *other, shape[axis], name);
      }
      wanted_[axes[axis]] = shape[axis];
    }
  }
  for (const auto& [variable, formula] : space.ties) {
    if (given_by_[variable] != nullptr) continue;
    wanted_[variable] = formula.at(wanted_);
    if (space.variables[variable].range.contains(wanted_[variable])) continue;
    fail(ErrorCode::invalid_argument, "these shapes make the extent '{}' {}, which is outside the plan's range",
         space.variables[variable].name, wanted_[variable]);
  }
}

bool PreparedPlan::offer(Executor& executor) {
  return executor.resize([this](std::size_t place) -> const Shape& { return shapes_[place]; },
                         [this](std::size_t place) -> const Tensor& { return current_->inputs()[place].host; });
}

bool PreparedPlan::try_resize(const ShapeSpace::Point& point) {
  for (std::size_t place = 0; place < shapes_.size(); ++place) {
    shapes_[place].clear();
    for (const std::size_t variable : space_.value().axes(place)) shapes_[place].push_back(point[variable]);
  }
  if (!offer(*current_)) {
    const auto found = std::ranges::find_if(executors_, [this](Executor& each) { return offer(each); });
    if (found == executors_.end()) return false;
    found->take_over(*std::exchange(current_, &*found));
  }
  point_ = point;
  return true;
}

void PreparedPlan::resize(const Shapes& shapes) {
  if (!space_) {
    for (const auto& [name, shape] : shapes) {
      const Shape& own = current_->inputs()[place_of(model_->inputs, name, "input")].shape;
      if (shape == own) continue;
      fail(ErrorCode::invalid_argument,
           "the plan is for the shape {} of the input '{}' alone; use Session::prepare_range", to_string(own), name);
    }
    return;
  }
  set_point(shapes);
  if (try_resize(wanted_)) return;
  // Lowering knows best what is wrong with them.
  ops::NodeNames names;
  ops::lower(model_->model,
             Signatures{model_->model, *space_, Signatures::Kind::clipped, workspace_->state.inputs()}.at(wanted_),
             names, [](const lowering::Segment&) { return std::nullopt; });
  fail(ErrorCode::invalid_argument,
       "the plan was not made for {} with these inputs' values; prepare one for a range that is narrow around them",
       space_->describe(wanted_));
}

void PreparedPlan::resize(const Shapes& shapes, Executable& executable) {
  if (!space_) return resize(shapes);
  const auto send = [&] {
    const SizeBlock& sizes = whole_.front().sizes();
    return sizes.send_to(executable) || !sizes.layout().can_change();
  };
  if (whole_.empty() || !send())
    fail(ErrorCode::invalid_argument, "that graph does not hold the plan; see Plan::add_to");
  resize(shapes);
  if (!offer(whole_.front())) fail(ErrorCode::internal, "the graph's guards refuse {}", space_->describe(point_));
  send();
}

Graph PreparedPlan::record(const Bindings& inputs, const Bindings& outputs, const Memory& run_status) {
  // A plan with cuts says why it cannot be recorded.
  if (!space_ || current_->has_cuts()) return current_->record(inputs, outputs, run_status);
  if (whole_.empty()) {
    std::vector<CoveredPlan> covered;
    add_executor(std::move(load(Signatures::Kind::whole, covered).at(0)), whole_);
  }
  return whole_.front().record(inputs, outputs, run_status);
}

}  // namespace reprise::runtime
