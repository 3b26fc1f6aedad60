#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "reprise/model.hpp"
#include "reprise/plan.hpp"

namespace reprise {

using Tensors = std::map<std::string, Tensor, std::less<>>;
using Shapes = std::map<std::string, Shape, std::less<>>;

struct SessionOptions {
  /// How many plans run() keeps; the least recently used goes first.
  std::size_t max_plans = 32;
  /// False makes run() launch the kernels one by one in place of replaying a graph.
  bool use_graphs = true;
};

/// Runs a model on a stream of its own. Use one session from one thread at a time; sessions of one Model are
/// independent.
class Session {
 public:
  explicit Session(Model model, SessionOptions options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Compiles a plan on first sight of these shapes, replays it and waits. The results are the caller's.
  Tensors run(const Tensors& inputs);

  /// A new plan with memory of its own, for hot loops. An input whose shape the model fixes may be left out. `values`
  /// give inputs their shapes and first contents; the others start as zeros. An input whose value decides a shape
  /// (Reshape's second, say) must be among them, and is then fixed for this plan.
  Plan prepare(const Shapes& shapes = {}, const Tensors& values = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reprise
