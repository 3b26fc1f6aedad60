#include "runtime/bound_plan.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "runtime/signature.hpp"

namespace reprise::runtime {
namespace {

std::map<std::size_t, Memory> by_place(const Bindings& bindings, const std::vector<TensorInfo>& declared,
                                       const std::vector<Tensor>& tensors, std::string_view role) {
  std::map<std::size_t, Memory> result;
  for (const auto& [name, memory] : bindings) {
    const std::size_t place = place_of(declared, name, role);
    if (memory.size_bytes() != tensors[place].bytes().size()) {
      fail(ErrorCode::invalid_argument, "the {} '{}' takes {} bytes, not {}", role, name, tensors[place].bytes().size(),
           memory.size_bytes());
    }
    result[place] = memory;
  }
  return result;
}

bool overlap(const Memory& a, const Memory& b) {
  const auto first = [](const Memory& memory) { return reinterpret_cast<std::uintptr_t>(memory.device_address()); };
  return std::max(first(a), first(b)) < std::min(first(a) + a.size_bytes(), first(b) + b.size_bytes());
}

}  // namespace

BoundPlan::BoundPlan(std::shared_ptr<LoadedModel> model, const std::vector<ops::InputSignature>& signature)
    : model_{std::move(model)} {
  ops::Lowered lowered = ops::lower(model_->model, signature);
  LoadedSchedule loaded = model_->loader.load(std::move(lowered.program));
  kernel_count_ = loaded.schedule.launches.size();
  faulting_nodes_ = std::move(lowered.node_names);
  bound_ = std::make_unique<BoundSchedule>(model_->loader.device(), std::move(loaded));
  for (std::size_t place = 0; place < signature.size(); ++place) {
    if (const std::optional<Tensor>& value = signature[place].value) set_input(place, *value);
  }
  for (const std::size_t place : lowered.read_inputs) {
    fixed_inputs_.push_back({place, {inputs()[place].bytes().begin(), inputs()[place].bytes().end()}});
  }
}

bool BoundPlan::accepts(const std::vector<const Tensor*>& inputs) const {
  const auto is_alike = [](const Tensor* given, const Tensor& own) {
    return given->type() == own.type() && given->shape() == own.shape();
  };
  return std::ranges::equal(inputs, bound_->inputs(), is_alike) &&
         std::ranges::all_of(fixed_inputs_, [&](const FixedInput& fixed) {
           return std::ranges::equal(inputs[fixed.place]->bytes(), fixed.bytes);
         });
}

void BoundPlan::start(const Stream& stream, bool as_graph) {
  for (const FixedInput& fixed : fixed_inputs_) {
    if (!std::ranges::equal(inputs()[fixed.place].bytes(), fixed.bytes)) {
      fail(ErrorCode::invalid_argument, "the input '{}' decides a shape, so another value needs another plan",
           model_->inputs[fixed.place].name);
    }
  }
  bound_->start(stream, as_graph);
}

Graph BoundPlan::record(const Bindings& inputs, const Bindings& outputs) const {
  const BoundSchedule::Replacements replacements{by_place(inputs, model_->inputs, bound_->inputs(), "input"),
                                                 by_place(outputs, model_->outputs, bound_->outputs(), "output")};
  for (const FixedInput& fixed : fixed_inputs_) {
    if (replacements.inputs.contains(fixed.place)) {
      fail(ErrorCode::invalid_argument, "the input '{}' decides a shape, so it cannot come from a graph",
           model_->inputs[fixed.place].name);
    }
  }
  for (const auto& output : outputs) {
    for (const Bindings* others : {&inputs, &outputs}) {
      for (const auto& other : *others) {
        if ((others == &inputs || other.first != output.first) && overlap(other.second, output.second)) {
          fail(ErrorCode::invalid_argument, "the memory of the output '{}' overlaps that of '{}'", output.first,
               other.first);
        }
      }
    }
  }
  return bound_->record(replacements);
}

void BoundPlan::wait() {
  bound_->wait();
  check();
}

void BoundPlan::check() {
  if (const std::optional<std::size_t> fault = bound_->take_fault()) {
    const std::string& node = faulting_nodes_.at(*fault);
    throw Error{ErrorCode::invalid_argument, fmt::format("{}: an index is out of range", node), {}, node};
  }
}

}  // namespace reprise::runtime
