#include "driver/cpu/graph.hpp"

#include <algorithm>
#include <cstring>

#include "driver/cpu/failure.hpp"
#include "driver/cpu/memory.hpp"

namespace reprise::driver::cpu {
namespace {

void fill(const hipMemsetParams& area) {
  for (std::size_t row = 0; row < area.height; ++row) {
    std::byte* const first = static_cast<std::byte*>(area.dst) + row * area.pitch;
    if (area.elementSize == 1) {
      std::memset(first, static_cast<int>(area.value), area.width);
      continue;
    }
    for (std::size_t i = 0; i < area.width; ++i)
      std::memcpy(first + i * area.elementSize, &area.value, area.elementSize);
  }
}

void run(const Work& work) {
  if (const auto* launch = std::get_if<Launch>(&work)) launch->run();
  if (const auto* copy = std::get_if<Copy>(&work)) std::memmove(copy->to, copy->from, copy->bytes);
  if (const auto* area = std::get_if<hipMemsetParams>(&work)) fill(*area);
  if (const auto* call = std::get_if<hipHostNodeParams>(&work)) {
    is_in_host_function = true;
    call->fn(call->userData);
    is_in_host_function = false;
  }
  if (const auto* conditional = std::get_if<Conditional>(&work)) {
    for (bool may_run = true; may_run && *conditional->is_set != 0; may_run = conditional->repeats)
      conditional->ready->run_steps();
  }
}

}  // namespace

void check(const Work& work) {
  if (const auto* launch = std::get_if<Launch>(&work)) launch->check_pointers();
  if (const auto* conditional = std::get_if<Conditional>(&work); conditional != nullptr && conditional->ready)
    conditional->ready->check_steps();
  if (const auto* call = std::get_if<hipHostNodeParams>(&work)) require(call->fn != nullptr);
  if (const auto* copy = std::get_if<Copy>(&work)) {
    for (const void* side : {copy->from, static_cast<const void*>(copy->to)}) {
      require(side != nullptr && (!memory::find(side, 1) || memory::find(side, copy->bytes)));
    }
  }
  if (const auto* area = std::get_if<hipMemsetParams>(&work)) {
    const std::size_t row = area->width * area->elementSize;
    require(area->elementSize == 1 || area->elementSize == 2 || area->elementSize == 4);
    require(area->height == 1 || (area->height > 1 && area->pitch >= row));
    require(memory::find(area->dst, (area->height - 1) * area->pitch + row).has_value());
  }
}

void enqueue(Stream& stream, Work work) {
  if (const auto* record = std::get_if<EventRecord>(&work)) return record->event->record(stream);
  if (const auto* wait = std::get_if<EventWait>(&work)) {
    return stream.enqueue([marker = wait->event->marker()] { marker.wait(); });
  }
  stream.enqueue([queued = std::move(work)] { run(queued); });
}

Graph::Graph(const Graph& other) : nodes_{other.nodes_} {
  for (Node& node : nodes_) node.graph = this;
}

hipGraphNode_t Graph::add(std::span<const hipGraphNode_t> dependencies, Work work) {
  check(work);
  std::vector<std::size_t> indices;
  for (hipGraphNode_t dependency : dependencies) {
    const Node& node = as<Node>(dependency);
    require(node.graph == this);
    indices.push_back(node.index);
  }
  std::ranges::sort(indices);
  require(std::ranges::adjacent_find(indices) == indices.end());
  nodes_.push_back({this, nodes_.size(), std::move(work), std::move(indices)});
  return handle(nodes_.size() - 1);
}

std::uint64_t Graph::make_condition() {
  return reinterpret_cast<std::uintptr_t>(conditions_.emplace_back(std::make_shared<unsigned>()).get());
}

std::pair<hipGraphNode_t, Graph*> Graph::add_conditional(hipGraphNode_t after, std::uint64_t handle, bool repeats) {
  const auto found = std::ranges::find(conditions_, handle,
                                       [](const auto& word) { return reinterpret_cast<std::uintptr_t>(word.get()); });
  require(found != conditions_.end());
  const auto body = std::make_shared<Graph>();
  return {add({&after, 1}, Conditional{*found, repeats, body}), body.get()};
}

GraphExec::GraphExec(const Graph& graph) { append(graph); }

void GraphExec::append(const Graph& graph) {
  std::vector<std::size_t> ready;
  std::vector<std::size_t> waiting;
  std::vector<std::vector<std::size_t>> successors(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    waiting.push_back(node.dependencies.size());
    if (node.dependencies.empty()) ready.push_back(node.index);
    for (const std::size_t dependency : node.dependencies) successors[dependency].push_back(node.index);
  }
  while (!ready.empty()) {
    const Node& node = graph.nodes()[ready.back()];
    ready.pop_back();
    positions_[&node] = steps_->size();
    shape_.insert(shape_.end(), {node.index, node.dependencies.size()});
    shape_.insert(shape_.end(), node.dependencies.begin(), node.dependencies.end());
    if (std::holds_alternative<EventWait>(node.work) || std::holds_alternative<EventRecord>(node.work)) {
      event_steps_.push_back(steps_->size());
    }
    steps_->push_back({node.work});
    if (const auto* child = std::get_if<Child>(&node.work)) append(*child->graph);
    if (auto* conditional = std::get_if<Conditional>(&steps_->back().work);
        conditional != nullptr && !conditional->ready)
      conditional->ready = std::make_shared<GraphExec>(*conditional->body);
    if (const auto* launch = std::get_if<Launch>(&node.work)) {
      require(chip_ == nullptr || chip_ == &launch->chip());
      chip_ = &launch->chip();
    }
    for (const std::size_t successor : successors[node.index]) {
      if (--waiting[successor] == 0) ready.push_back(successor);
    }
  }
}

GraphExec::Step& GraphExec::step_to_change(hipGraphNode_t node) {
  require(positions_.contains(node));
  if (is_shared_) steps_ = std::make_shared<Steps>(*steps_);
  is_shared_ = false;
  return (*steps_)[positions_[node]];
}

void GraphExec::set(hipGraphNode_t node, const hipKernelNodeParams& parameters) {
  Launch launch{parameters};
  Work& work = step_to_change(node).work;
  require(std::holds_alternative<Launch>(work) && &launch.chip() == chip_);
  if (std::get<Launch>(work).is_cooperative()) launch.make_cooperative();
  work = std::move(launch);
}

void GraphExec::enable(hipGraphNode_t node, bool is_enabled) {
  Step& step = step_to_change(node);
  require(step.work.index() <= hipGraphNodeTypeMemset);
  step.is_enabled = is_enabled;
}

hipGraphExecUpdateResult GraphExec::update(const Graph& graph) {
  const GraphExec fresh{graph};
  if (fresh.shape_ != shape_) return hipGraphExecUpdateErrorTopologyChanged;
  for (std::size_t index = 0; index < steps_->size(); ++index) {
    Step& step = (*fresh.steps_)[index];
    if (step.work.index() != (*steps_)[index].work.index()) return hipGraphExecUpdateErrorNodeTypeChanged;
    step.is_enabled = (*steps_)[index].is_enabled;
  }
  if (fresh.chip_ != chip_) return hipGraphExecUpdateErrorParametersChanged;
  steps_ = fresh.steps_;
  is_shared_ = false;
  checked_generation_ = fresh.checked_generation_;
  return hipGraphExecUpdateSuccess;
}

void GraphExec::check_steps() const {
  for (const Step& step : *steps_) check(step.work);
}

void GraphExec::run_steps() const {
  for (const Step& step : *steps_) run(step.work);
}

void GraphExec::launch(Stream& stream) {
  require(chip_ == nullptr || chip_ == &stream.chip(), hipErrorInvalidHandle);
  if (const std::uint64_t generation = memory::generation(); generation != checked_generation_) {
    check_steps();
    checked_generation_ = generation;
  }
  is_shared_ = true;
  std::size_t first = 0;
  const auto enqueue_until = [&](std::size_t end) {
    stream.enqueue([steps = steps_, first, end] {
      for (const Step& step : std::span{*steps}.subspan(first, end - first)) {
        if (step.is_enabled) run(step.work);
      }
    });
    first = end + 1;
  };
  for (const std::size_t position : event_steps_) {
    enqueue_until(position);
    enqueue(stream, (*steps_)[position].work);
  }
  enqueue_until(steps_->size());
}

}  // namespace reprise::driver::cpu
