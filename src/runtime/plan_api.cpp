#include "reprise/plan.hpp"

#include "core/error.hpp"
#include "core/fork.hpp"
#include "graph/repro/export.hpp"
#include "runtime/prepared_plan.hpp"
#include "runtime/signature.hpp"

namespace reprise {
namespace {

const runtime::IoTensor& output_of(const runtime::Executor& executor, std::string_view name) {
  forking::require_parent();
  const std::size_t place = runtime::place_of(executor.model().outputs, name, "output");
  if (executor.state().link_of_output(place))
    fail(ErrorCode::invalid_argument, "the output '{}' is state, which stays on the device", name);
  const auto output_place = [](const plan::Update& update) { return update.link.output; };
  if (std::ranges::count(executor.plan().first().updates.all, place, output_place) != 0)
    fail(ErrorCode::invalid_argument, "the output '{}' is in the memory that you gave for it and its input", name);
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

runtime::PreparedPlan& runtime::prepared_plan_of(const Plan& plan) { return *plan.prepared_; }

Plan::Plan(std::unique_ptr<runtime::PreparedPlan> prepared) : prepared_{std::move(prepared)} {}
Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;
Plan::~Plan() = default;

const Tensor& Plan::input_tensor(std::string_view name) const {
  forking::require_parent();
  const runtime::Executor& executor = prepared_->executor();
  return on_host(executor.inputs()[runtime::place_of(executor.model().inputs, name, "input")], {"input", name});
}

const Tensor& Plan::output_tensor(std::string_view name) const {
  return on_host(output_of(prepared_->executor(), name), {"output", name});
}

const DeviceTensor& Plan::device_output(std::string_view name) const { return output_of(prepared_->executor(), name); }

void Plan::resize(const Shapes& shapes) {
  forking::require_parent();
  prepared_->resize(shapes);
}

void Plan::resize(const Shapes& shapes, Executable& executable) {
  forking::require_parent();
  prepared_->resize(shapes, executable);
}

Plan::Run Plan::replay(const Stream& stream) {
  prepared_->executor().start(stream, true);
  return Run{prepared_->executor()};
}

Plan::Run Plan::launch(const Stream& stream) {
  prepared_->executor().start(stream, false);
  return Run{prepared_->executor()};
}

void Plan::reset(const Stream& stream) { prepared_->executor().reset(stream); }

Node Plan::add_to(Graph& graph, const Bindings& inputs, const Bindings& outputs, const Memory& failed) const {
  return graph.embed(prepared_->record(inputs, outputs, failed));
}

void Plan::check() { prepared_->executor().check(); }

bool Plan::can_fail() const { return prepared_->can_fail(); }

void Plan::export_repro(const std::filesystem::path& folder) const {
  forking::require_parent();
  detail::export_in_turn(prepared_->executor().idle_graphs(), folder);
}

void Plan::Run::wait() const { executor_->wait(); }

std::size_t Plan::kernel_count() const noexcept { return prepared_->executor().kernel_count(); }

bool Plan::has_cuts() const noexcept { return prepared_->executor().has_cuts(); }

}  // namespace reprise
