// Turns a graph's nodes into the steps of an export.

#include "graph/repro/export.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "device/stream_state.hpp"
#include "graph/executable_state.hpp"
#include "graph/graph_state.hpp"
#include "graph/repro/snapshot.hpp"
#include "graph/repro/writer.hpp"
#include "module/compile.hpp"
#include "module/type_check.hpp"

namespace reprise {
namespace detail {
namespace {

/// A graph's or an executable's nodes.
struct ExportSource {
  std::span<const RecordedNode> nodes;
  Edges edges;
  const ParamBlock* params = nullptr;  ///< Null for the Params' initial values.
};

class Exporter {
 public:
  Exporter(const Device& device, std::span<const ExportSource> sources) : snapshot_{state_of(device)} {
    state_of(device).activate();
    case_.target = target_of(device);
    case_.most_nodes = state_of(device).is_amd() ? kMostNodesOnAmd : kMostNodes;
    add_modules(sources);
    for (const ExportSource& source : sources) add_steps(source);
    add_copied_tables();
    snapshot_.finish(case_);
  }

  const exported::Case& result() const { return case_; }

 private:
  using Reach = Snapshot::Reach;
  using Step = exported::Step;

  struct PointerTable {
    Memory memory;
    std::size_t element_bytes;
    Reach reach;
  };

  static Reach reach_of(const RecordedNode& node) { return node.is_barrier ? Reach::allocation : Reach::declared; }

  void add_modules(std::span<const ExportSource> sources) {
    std::map<const ModuleState*, Reach> reaches;
    for (const auto& [nodes, edges, params] : sources) {
      for (std::size_t index = 0; index < nodes.size(); ++index) {
        if (std::holds_alternative<ForeignNode>(nodes[index].work))
          fail(ErrorCode::unsupported, "node {} cannot be exported: it is captured work or a native graph", index);
        const auto* kernel = std::get_if<KernelNode>(&nodes[index].work);
        if (kernel == nullptr) continue;
        const ModuleState* module = state_of(kernel->function).module.get();
        if (module->image.empty()) {
          fail(ErrorCode::unsupported, "node {} cannot be exported: it is an adopted kernel, whose code Reprise lacks",
               index);
        }
        reaches[module] = std::max(reaches[module], reach_of(nodes[index]));
        if (!modules_.emplace(module, modules_.size()).second) continue;
        // The last byte is the zero that ModuleState appends.
        case_.modules.push_back(
            exported::share({reinterpret_cast<const char*>(module->image.data()), module->image.size() - 1}));
      }
    }
    if (modules_.empty()) fail(ErrorCode::invalid_argument, "there is no kernel, copy or fill to export");
    for (const auto& [module, index] : modules_) snapshot_.add_variables(*module, index, reaches.at(module));
  }

  void add_steps(const ExportSource& source) {
    if (source.nodes.empty()) return;
    const bool follows = !case_.steps.empty();
    if (follows) case_.steps.push_back({.number = case_.steps.size(), .after = {case_.steps.size() - 1}});
    const std::size_t first = case_.steps.size();
    params_.clear();
    for (std::size_t index = 0; index < source.nodes.size(); ++index) {
      const RecordedNode& node = source.nodes[index];
      Step step{.number = first + index, .after = source.edges[index]};
      for (std::size_t& before : step.after) before += first;
      if (follows && step.after.empty()) step.after = {first - 1};
      if (std::holds_alternative<KernelNode>(node.work)) describe_launch(node, source.params, step);
      if (std::holds_alternative<TestNode>(node.work)) describe_test(node, step);
      case_.steps.push_back(std::move(step));
    }
  }

  void describe_test(const RecordedNode& node, Step& step) {
    static constexpr std::array kKinds{Step::Kind::run_if, Step::Kind::run_unless, Step::Kind::run_while};
    const auto& test = std::get<TestNode>(node.work);
    step.kind = test.opens ? kKinds.at(static_cast<int>(test.kind)) : Step::Kind::end;
    const Memory& condition = node.bindings.front().use.memory;
    step.condition = snapshot_.add_use(condition);
    step.condition_bytes = condition.size_bytes();
    step.most_passes = test.most;
  }

  void describe_launch(const RecordedNode& node, const ParamBlock* params, Step& step) {
    const auto& kernel = std::get<KernelNode>(node.work);
    const FunctionState& function = state_of(kernel.function);
    const auto& [grid, block, shared_bytes] = kernel.geometry;
    step.kind = kernel.is_cooperative ? Step::Kind::cooperative : Step::Kind::kernel;
    step.module = modules_.at(function.module.get());
    step.symbol = function.symbol;
    step.grid = {grid.x, grid.y, grid.z};
    step.block = {block.x, block.y, block.z};
    step.shared_bytes = shared_bytes;

    const auto point = [&](std::size_t argument, exported::Address target) {
      step.arguments[argument] = {null_pointer_, {{0, target}}};
    };
    for (const Arguments::Slot& slot : kernel.arguments.slots()) {
      step.arguments.push_back(slot.kind == Arguments::Kind::value
                                   ? snapshot_.add_value(kernel.arguments.value_of(slot), reach_of(node))
                                   : exported::Value{null_pointer_});
    }
    for (const auto& [param, argument] : node.params)
      point(argument, {buffer_of(param, params != nullptr ? params->value_of(param) : param.initial(), node), 0});
    // With `other_uses`, even an array of numbers may hold their addresses.
    const bool has_other_uses = !node.bindings.empty() && !node.bindings.back().argument;
    for (const Binding& binding : node.bindings) {
      const Use& use = binding.use;
      if (use.memory.device_address() == nullptr) continue;
      const exported::Address address = snapshot_.add_use(use.memory);
      if (binding.argument) point(*binding.argument, address);
      if (has_other_uses || may_hold_pointer(use.element) ||
          (binding.argument && may_hold_pointer(function.type_at(*binding.argument).pointee)))
        tables_.push_back({use.memory, use.element.size, reach_of(node)});
    }
    if (has_two_sides(node)) {
      copies_.emplace_back(node.bindings[0].use.memory, node.bindings[1].use.memory);
      if (node.service == RecordedNode::Service::swap)
        copies_.emplace_back(copies_.back().second, copies_.back().first);
    }
  }

  /// A Param becomes a buffer that holds its value.
  std::size_t buffer_of(const AnyParam& param, std::span<const std::byte> bytes, const RecordedNode& node) {
    exported::Value value = snapshot_.add_value(bytes, reach_of(node));
    const auto [entry, is_new] = params_.emplace(param.initial().data(), case_.buffers.size());
    if (is_new) case_.buffers.push_back({.size = std::max<std::size_t>(bytes.size(), 1)});
    if (is_new && !bytes.empty()) case_.buffers.back().ranges.push_back({0, std::move(value)});
    return entry->second;
  }

  /// A copy has no types, but what it copies into a table of pointers is such a table too.
  void add_copied_tables() {
    std::vector<std::optional<Reach>> reaches(copies_.size());
    while (!tables_.empty()) {
      const PointerTable table = std::move(tables_.back());
      tables_.pop_back();
      snapshot_.add_table(table.memory, table.element_bytes, table.reach);
      for (std::size_t index = 0; index < copies_.size(); ++index) {
        if (reaches[index] >= table.reach || !overlap(copies_[index].second, table.memory)) continue;
        reaches[index] = table.reach;
        tables_.push_back({copies_[index].first, table.element_bytes, table.reach});
      }
    }
  }

  exported::Case case_;
  Snapshot snapshot_;
  exported::Bytes null_pointer_ = exported::share(std::string(sizeof(void*), '\0'));
  std::map<const ModuleState*, std::size_t> modules_;
  std::map<const void*, std::size_t> params_;  ///< The buffers of one source's Params, keyed as in ParamBlock.
  std::vector<PointerTable> tables_;
  std::vector<std::pair<Memory, Memory>> copies_;  ///< From and to.
};

void export_sources(const Device& device, std::span<const ExportSource> sources, const std::filesystem::path& folder) {
  exported::require_vacant(folder);
  exported::write_folder(Exporter{device, sources}.result(), folder);
}

/// Waits for the executable's runs. The node that refreshes its Params is left out.
ExportSource export_source_of(const ExecutableState& state) {
  state_of(state.device).activate();
  // Not Stream::wait: a callback's exception belongs to the user's wait.
  if (state.last_stream) REPRISE_HIP(state_of(state.device), hipStreamSynchronize, handle_of(*state.last_stream));
  // As the next run would, add the edges that changed memory needs.
  Edges all = state.memory_has_changed && !state.edges_are_a_chain ? state.find_edges() : Edges(state.nodes.size());
  Edges edges(state.nodes.size() - state.head);
  for (std::size_t index = state.head; index < all.size(); ++index) {
    for (const std::size_t before : state.edges[index]) add_edge(all[index], before);
    for (const std::size_t before : all[index]) {
      if (before >= state.head) edges[index - state.head].push_back(before - state.head);
    }
  }
  drop_implied_edges(edges);
  return {std::span{state.nodes}.subspan(state.head), std::move(edges), state.params ? &*state.params : nullptr};
}

}  // namespace

void export_in_turn(std::span<const Executable* const> chains, const std::filesystem::path& folder) {
  if (chains.empty()) fail(ErrorCode::invalid_argument, "there is no kernel, copy or fill to export");
  std::vector<ExportSource> sources;
  sources.reserve(chains.size());
  for (const Executable* chain : chains) sources.push_back(export_source_of(*Internal::state(*chain)));
  export_sources(chains.front()->device(), sources, folder);
}

}  // namespace detail

// Nothing is instantiated, since that may be what the driver gets wrong.
void Graph::export_repro(const std::filesystem::path& folder) const {
  const detail::Recording& recording = state_->recording;
  detail::ExportSource source{recording.nodes, detail::chain_of(size())};
  if (!recording.chain) {
    detail::EdgeFinder finder;
    for (std::size_t index = 0; index < size(); ++index) source.edges[index] = finder.of(recording.nodes, index);
    detail::drop_implied_edges(source.edges);
  }
  detail::export_sources(device(), {&source, 1}, folder);
}

void Executable::export_repro(const std::filesystem::path& folder) const {
  const detail::ExportSource source = detail::export_source_of(*state_);
  detail::export_sources(device(), {&source, 1}, folder);
}

}  // namespace reprise
