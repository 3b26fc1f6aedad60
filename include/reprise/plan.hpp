#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "reprise/device_tensor.hpp"
#include "reprise/graph.hpp"
#include "reprise/stream.hpp"
#include "reprise/tensor.hpp"

namespace reprise {

class Executable;
class Plan;

namespace runtime {
class Executor;
class PreparedPlan;
PreparedPlan& prepared_plan_of(const Plan& plan);
}  // namespace runtime

/// Memory for some of a model's inputs or outputs, by name.
using Bindings = std::map<std::string, Memory, std::less<>>;
using Shapes = std::map<std::string, Shape, std::less<>>;

/// A model compiled for one set of input shapes as one graph, or for a range of them. Its inputs and outputs are pinned
/// memory of its own, except those for which Session::prepare was given memory. Use it from one thread at a time, and
/// leave its inputs and outputs alone while a run is in flight.
///
/// Where a shape or a branch depends on data, the plan has cuts and is several graphs. Its `replay` then waits at each,
/// and compiles a path on first sight. Its outputs are empty until the first run, and move when their size changes.
class Plan {
 public:
  /// A run in flight. It must not outlive its plan.
  class Run {
   public:
    /// Returns when the outputs are ready. Throws if the data held an index that was out of range.
    void wait() const;

   private:
    friend class Plan;
    explicit Run(runtime::Executor& executor) : executor_{&executor} {}
    runtime::Executor* executor_;
  };

  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;
  /// Waits for a run in flight.
  ~Plan();

  /// Pinned memory that stays in place for the plan's life. T must be the element type, or std::byte. An input that is
  /// state holds what reset() restores; an output that is state cannot be read. These throw for a tensor that is
  /// bound to device memory.
  template <class T>
  std::span<T> input(std::string_view name) {
    return elements<T>(input_tensor(name));
  }
  template <class T>
  std::span<const T> output(std::string_view name) const {
    return elements<const T>(output_tensor(name));
  }
  /// The same memory with its type and shape. Copies of these tensors keep it alive.
  const Tensor& input_tensor(std::string_view name) const;
  const Tensor& output_tensor(std::string_view name) const;
  /// Any output as a kernel sees it, whether it is pinned or bound. With cuts, its shape is that of the last run.
  const DeviceTensor& device_output(std::string_view name) const;

  /// Gives a plan from Session::prepare_range other shapes, for its later runs. It calls no driver, so a run may be in
  /// flight. An input that is left out keeps its shape, except for extents that follow from those given. Inputs and
  /// outputs stay at their addresses and keep their bytes, and are dense at their new shapes: ask for their spans and
  /// tensors again. Throws for shapes that are outside the range, or that the model does not take.
  void resize(const Shapes& shapes);
  /// The same, and also for the later replays of a graph that holds this plan through add_to.
  void resize(const Shapes& shapes, Executable& executable);

  /// Queues the graph. No allocation, look-up or compilation.
  Run replay(const Stream& stream);
  /// Queues the same kernels as plain launches.
  Run launch(const Stream& stream);

  /// Queues setting the state to its inputs' contents, and forgetting a failure that has not been reported.
  void reset(const Stream& stream);

  /// Adds the model to a graph, ordered against its other nodes by memory. A named input or output uses the memory
  /// given, which must be of its size; the others use the plan's own. The graph may outlive the plan, and shares its
  /// state. Throws for a plan with cuts.
  ///
  /// For a range, the first call compiles kernels that serve all of it, and throws if the model has none. The memory
  /// must hold the largest shapes, and the graph starts with those that the plan started with.
  ///
  /// `failed` lets later nodes pass over a failed run's outputs. It is one int32 in device memory, which each run sets
  /// to zero, or to another number if it fails. A plan that cannot fail leaves it alone.
  Node add_to(Graph& graph, const Bindings& inputs = {}, const Bindings& outputs = {}, const Memory& failed = {}) const;
  /// Throws, once, if a finished run in such a graph met an index that was out of range. That run left the state as it
  /// was, and later ones have gone on from there.
  void check();
  /// False if no data can make a run fail.
  bool can_fail() const;
  /// As Graph's call of this name. With cuts, it holds the graphs that the last run went through.
  void export_repro(const std::filesystem::path& folder) const;

  /// The model's kernels, without the copies that stage inputs and outputs. With cuts: those of the last run.
  std::size_t kernel_count() const noexcept;
  bool has_cuts() const noexcept;

 private:
  friend class Session;
  friend runtime::PreparedPlan& runtime::prepared_plan_of(const Plan& plan);
  explicit Plan(std::unique_ptr<runtime::PreparedPlan> prepared);

  template <class T>
  static std::span<T> elements(const Tensor& tensor) {
    using Element = std::remove_const_t<T>;
    std::span<const Element> all;
    if constexpr (std::is_same_v<Element, std::byte>) {
      all = tensor.bytes();
    } else {
      all = tensor.values<Element>();
    }
    return {const_cast<Element*>(all.data()), all.size()};
  }

  std::unique_ptr<runtime::PreparedPlan> prepared_;
};

}  // namespace reprise
