#include "reprise/plan.hpp"

#include "core/error.hpp"
#include "core/fork.hpp"
#include "runtime/executor.hpp"
#include "runtime/signature.hpp"

namespace reprise {
namespace {

const runtime::IoTensor& output_of(const runtime::Executor& executor, std::string_view name) {
  forking::require_parent();
  const std::size_t place = runtime::place_of(executor.model().outputs, name, "output");
  if (executor.state().link_of_output(place))
    fail(ErrorCode::invalid_argument, "the output '{}' is state, which stays on the device", name);
  return executor.outputs()[place];
}

const Tensor& on_host(const runtime::IoTensor& tensor, runtime::IoName io) {
  if (!tensor.is_on_host()) {
    fail(ErrorCode::invalid_argument, "the {} '{}' is in device memory; use Stream::upload or Stream::download",
         io.role, io.name);
  }
  return tensor.host;
}

}  // namespace

const runtime::Executor& runtime::executor_of(const Plan& plan) { return *plan.executor_; }

Plan::Plan(std::unique_ptr<runtime::Executor> executor) : executor_{std::move(executor)} {}
Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

const Tensor& Plan::input_tensor(std::string_view name) const {
  forking::require_parent();
  return on_host(executor_->inputs()[runtime::place_of(executor_->model().inputs, name, "input")], {"input", name});
}

const Tensor& Plan::output_tensor(std::string_view name) const {
  return on_host(output_of(*executor_, name), {"output", name});
}

const DeviceTensor& Plan::device_output(std::string_view name) const { return output_of(*executor_, name); }

Plan::Run Plan::replay(const Stream& stream) {
  executor_->start(stream, true);
  return Run{*executor_};
}

Plan::Run Plan::launch(const Stream& stream) {
  executor_->start(stream, false);
  return Run{*executor_};
}

void Plan::reset(const Stream& stream) { executor_->reset(stream); }

Node Plan::add_to(Graph& graph, const Bindings& inputs, const Bindings& outputs, const Memory& failed) const {
  return graph.embed(executor_->record(inputs, outputs, failed));
}

void Plan::check() { executor_->check(); }

bool Plan::can_fail() const { return executor_->can_fail(); }

void Plan::Run::wait() const { executor_->wait(); }

std::size_t Plan::kernel_count() const noexcept { return executor_->kernel_count(); }

bool Plan::has_cuts() const noexcept { return executor_->has_cuts(); }

}  // namespace reprise
