#include "reprise/plan.hpp"

#include "runtime/bound_plan.hpp"
#include "runtime/signature.hpp"

namespace reprise {

Plan::Plan(std::unique_ptr<runtime::BoundPlan> plan) : plan_{std::move(plan)} {}
Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

const Tensor& Plan::input_tensor(std::string_view name) const {
  return plan_->inputs()[runtime::place_of(plan_->model().inputs, name, "input")];
}

const Tensor& Plan::output_tensor(std::string_view name) const {
  return plan_->outputs()[runtime::place_of(plan_->model().outputs, name, "output")];
}

Plan::Run Plan::replay(const Stream& stream) {
  plan_->start(stream, true);
  return Run{*plan_};
}

Plan::Run Plan::launch(const Stream& stream) {
  plan_->start(stream, false);
  return Run{*plan_};
}

Node Plan::add_to(Graph& graph, const Bindings& inputs, const Bindings& outputs) const {
  return graph.embed(plan_->record(inputs, outputs));
}

void Plan::check() { plan_->check(); }

void Plan::Run::wait() const { plan_->wait(); }

std::size_t Plan::kernel_count() const noexcept { return plan_->kernel_count(); }

}  // namespace reprise
