#include "reprise/plan.hpp"

#include "core/error.hpp"
#include "core/fork.hpp"
#include "runtime/executor.hpp"
#include "runtime/signature.hpp"

namespace reprise {

const runtime::BoundPlan& runtime::bound_plan_of(const Plan& plan) { return *plan.plan_; }

Plan::Plan(std::unique_ptr<runtime::BoundPlan> plan) : plan_{std::move(plan)} {}
Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

const Tensor& Plan::input_tensor(std::string_view name) const {
  forking::require_parent();
  return plan_->inputs()[runtime::place_of(plan_->model().inputs, name, "input")];
}

const Tensor& Plan::output_tensor(std::string_view name) const {
  forking::require_parent();
  const std::size_t place = runtime::place_of(plan_->model().outputs, name, "output");
  if (plan_->state().link_of_output(place))
    fail(ErrorCode::invalid_argument, "the output '{}' is state, which stays on the device", name);
  return plan_->outputs()[place];
}

Plan::Run Plan::replay(const Stream& stream) {
  plan_->start(stream, true);
  return Run{*plan_};
}

Plan::Run Plan::launch(const Stream& stream) {
  plan_->start(stream, false);
  return Run{*plan_};
}

void Plan::reset(const Stream& stream) { plan_->reset(stream); }

Node Plan::add_to(Graph& graph, const Bindings& inputs, const Bindings& outputs, const Memory& failed) const {
  return graph.embed(plan_->record(inputs, outputs, failed));
}

void Plan::check() { plan_->check(); }

bool Plan::can_fail() const { return plan_->can_fail(); }

void Plan::Run::wait() const { plan_->wait(); }

std::size_t Plan::kernel_count() const noexcept { return plan_->kernel_count(); }

bool Plan::has_cuts() const noexcept { return plan_->has_cuts(); }

}  // namespace reprise
