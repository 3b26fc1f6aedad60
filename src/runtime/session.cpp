#include "reprise/session.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/fork.hpp"
#include "core/stopwatch.hpp"
#include "core/tensor.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/signature.hpp"
#include "runtime/tuning/tuner.hpp"

namespace reprise {
namespace {

using Links = std::vector<runtime::State::Link>;

Links links_of(const runtime::LoadedModel& model, const std::vector<Feedback>& state) {
  Links links;
  for (const auto& [output, input] : state) {
    const runtime::State::Link link{runtime::place_of(model.inputs, input, "input"),
                                    runtime::place_of(model.outputs, output, "output")};
    for (const runtime::State::Link& other : links) {
      if (other.input == link.input || other.output == link.output)
        fail(ErrorCode::invalid_argument, "'{}' is named twice as state", other.input == link.input ? input : output);
    }
    links.push_back(link);
  }
  return links;
}

}  // namespace

struct Session::State {
  std::shared_ptr<runtime::LoadedModel> model;
  SessionOptions options;
  Stream stream;
  std::shared_ptr<runtime::Workspace> workspace;
  runtime::PlanCache plans{options.max_plans};

  runtime::State& kept() const { return workspace->state; }

  /// The tensors in the model's order, and null for state.
  std::vector<const Tensor*> in_order(const Tensors& inputs) const {
    for (const auto& entry : inputs) runtime::place_of(model->inputs, entry.first, "input");
    std::vector<const Tensor*> ordered;
    for (const TensorInfo& input : model->inputs) {
      const auto given = inputs.find(input.name);
      const bool is_state = kept().link_of_input(ordered.size()).has_value();
      if (given == inputs.end() && !is_state)
        fail(ErrorCode::invalid_argument, "the input '{}' was not given", input.name);
      ordered.push_back(is_state ? nullptr : &given->second);
    }
    return ordered;
  }

  /// State that is not given is as the last run left it.
  std::vector<ops::InputSignature> signature_of(const Tensors& inputs) const {
    Shapes shapes;
    for (std::size_t i = 0; i < kept().current().tensors.size(); ++i) {
      const std::string& name = model->inputs[kept().links()[i].input].name;
      if (!inputs.contains(name)) shapes[name] = kept().current().tensors[i].shape;
    }
    return runtime::signature_of(model->inputs, shapes, inputs);
  }

  void set_state(const Tensors& inputs) const {
    const bool is_new = kept().current().tensors.size() != kept().links().size();
    const auto is_given = [&](const runtime::State::Link& link) {
      return inputs.contains(model->inputs[link.input].name);
    };
    if (!is_new && std::ranges::none_of(kept().links(), is_given)) return;
    const std::vector<ops::InputSignature> signature = signature_of(inputs);
    std::vector<std::optional<Tensor>> values;
    for (const runtime::State::Link& link : kept().links()) {
      const auto& [type, shape, value] = signature[link.input];
      values.push_back(is_new && !value ? Tensor{type, shape} : value);
    }
    kept().set(stream, values);
  }

  /// A plan that holds these inputs.
  runtime::BoundPlan& plan_with(const Tensors& inputs) {
    const std::vector<const Tensor*> ordered = in_order(inputs);
    set_state(inputs);
    if (runtime::BoundPlan* plan = plans.fill(ordered)) return *plan;
    return plans.add(model, workspace, signature_of(inputs), {.owns_state = false});
  }

  /// The state advances last, so a run that throws can be repeated.
  Tensors run(const Tensors& inputs) {
    runtime::BoundPlan& plan = plan_with(inputs);
    // A run that the driver has failed may have left it set.
    workspace->status[0] = 0;
    plan.start(stream, options.use_graphs);
    plan.wait();
    Tensors results;
    for (std::size_t place = 0; place < plan.outputs().size(); ++place) {
      if (!kept().link_of_output(place)) results.emplace(model->outputs[place].name, clone(plan.outputs()[place]));
    }
    kept().advance(stream, plan.next_state());
    return results;
  }
};

Session::Session(Model model, SessionOptions options) {
  if (options.max_plans == 0) fail(ErrorCode::invalid_argument, "a session must keep at least one plan");
  const log::Stopwatch stopwatch{"starting a session"};
  const Stream stream{model.device()};
  auto workspace = std::make_shared<runtime::Workspace>(model.device(), links_of(*model.loaded_, options.state));
  state_ = std::make_unique<State>(State{std::move(model.loaded_), std::move(options), stream, std::move(workspace)});
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Tensors Session::run(const Tensors& inputs) {
  forking::require_parent();
  return state_->plans.with_room(*state_->workspace, [&] { return state_->run(inputs); });
}

void Session::reset() { state_->kept().forget(); }

Plan Session::prepare(const Shapes& shapes, const Tensors& values) {
  forking::require_parent();
  const log::Stopwatch stopwatch{"making a plan"};
  return state_->plans.with_room(*state_->workspace, [&] {
    return Plan{std::make_unique<runtime::BoundPlan>(
        state_->model, std::make_shared<runtime::Workspace>(state_->workspace->device, state_->kept().links()),
        runtime::signature_of(state_->model->inputs, shapes, values), runtime::BoundPlan::Options{})};
  });
}

TuneReport Session::tune(const Tensors& inputs, const TuneOptions& options) {
  forking::require_parent();
  state_->in_order(inputs);
  TuneReport report = state_->plans.with_room(
      *state_->workspace, [&] { return runtime::tune(state_->model, state_->signature_of(inputs), options); });
  state_->plans.clear(*state_->workspace);
  return report;
}

}  // namespace reprise
