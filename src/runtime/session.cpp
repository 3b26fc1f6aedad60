#include "reprise/session.hpp"

#include <algorithm>
#include <list>

#include "core/error.hpp"
#include "runtime/bound_plan.hpp"
#include "runtime/signature.hpp"

namespace reprise {

struct Session::State {
  std::shared_ptr<runtime::LoadedModel> model;
  SessionOptions options;
  Stream stream;
  std::list<runtime::BoundPlan> plans;  ///< The most recently used first.

  /// The tensors in the model's order.
  std::vector<const Tensor*> in_order(const Tensors& inputs) const {
    for (const auto& entry : inputs) runtime::place_of(model->inputs, entry.first, "input");
    std::vector<const Tensor*> ordered;
    for (const TensorInfo& input : model->inputs) {
      const auto given = inputs.find(input.name);
      if (given == inputs.end()) fail(ErrorCode::invalid_argument, "the input '{}' was not given", input.name);
      ordered.push_back(&given->second);
    }
    return ordered;
  }

  /// A plan that holds these inputs.
  runtime::BoundPlan& plan_with(const Tensors& inputs) {
    const std::vector<const Tensor*> ordered = in_order(inputs);
    const auto found =
        std::ranges::find_if(plans, [&](const runtime::BoundPlan& plan) { return plan.accepts(ordered); });
    if (found == plans.end()) {
      // The new plan comes first, so that the weights never lose their last owner.
      plans.emplace_front(model, runtime::signature_of(model->inputs, {}, inputs));
      if (plans.size() > options.max_plans) plans.pop_back();
    } else {
      plans.splice(plans.begin(), plans, found);
      for (std::size_t place = 0; place < ordered.size(); ++place) found->set_input(place, *ordered[place]);
    }
    return plans.front();
  }
};

Session::Session(Model model, SessionOptions options) {
  if (options.max_plans == 0) fail(ErrorCode::invalid_argument, "a session must keep at least one plan");
  const Stream stream{model.device()};
  state_ = std::make_unique<State>(State{std::move(model.loaded_), options, stream});
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Tensors Session::run(const Tensors& inputs) {
  runtime::BoundPlan& plan = state_->plan_with(inputs);
  plan.start(state_->stream, state_->options.use_graphs);
  plan.wait();
  Tensors results;
  for (std::size_t place = 0; place < plan.outputs().size(); ++place) {
    const Tensor& output = plan.outputs()[place];
    Tensor result{output.type(), output.shape()};
    std::ranges::copy(output.bytes(), result.mutable_bytes().begin());
    results.emplace(state_->model->outputs[place].name, std::move(result));
  }
  return results;
}

Plan Session::prepare(const Shapes& shapes, const Tensors& values) {
  return Plan{std::make_unique<runtime::BoundPlan>(state_->model,
                                                   runtime::signature_of(state_->model->inputs, shapes, values))};
}

}  // namespace reprise
