#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "reprise/model.hpp"
#include "reprise/plan.hpp"

namespace reprise {

namespace runtime {
class Session;
}

using Tensors = std::map<std::string, Tensor, std::less<>>;
using DeviceTensors = std::map<std::string, DeviceTensor, std::less<>>;
using Shapes = std::map<std::string, Shape, std::less<>>;

/// An output that becomes an input of the next run, without leaving the device.
struct Feedback {
  std::string output;
  std::string input;
};

struct SessionOptions {
  /// How many plans run() keeps; the least recently used goes first.
  std::size_t max_plans = 32;
  /// False makes run() launch the kernels one by one in place of replaying a graph.
  bool use_graphs = true;
  /// The session keeps these for run(), and each prepared plan its own. A run that fails does not advance them.
  std::vector<Feedback> state{};
};

struct TuneOptions {
  /// No trial starts after this. A compilation that has begun is finished.
  std::chrono::duration<double> budget = std::chrono::minutes{1};
  /// Gets the part that is done, from 0 to 1, on the calling thread.
  std::function<void(double)> progress{};
};

/// Times are those of a whole replay, from host to host.
struct TuneReport {
  struct Trial {
    std::string subject;
    std::string option;
    std::optional<double> microseconds;  ///< None if it did not compile, or gave other results.
    bool is_kept = false;
  };

  double microseconds_before = 0;
  double microseconds_after = 0;
  std::chrono::duration<double> duration{};
  bool is_complete = false;  ///< The budget was enough for every option.
  std::vector<Trial> trials;
  std::filesystem::path file;  ///< Where the winners are kept, if anywhere.
};

/// Runs a model, on its own stream or on the caller's. Use one session from one thread at a time; sessions of one Model
/// are independent.
class Session {
 public:
  explicit Session(Model model, SessionOptions options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Compiles a plan on first sight of these shapes, replays it and waits. The results are the caller's.
  /// State is not among them. A state input that is left out is as the last run left it, and at first zeros.
  Tensors run(const Tensors& inputs);
  /// The same for tensors in device or pinned memory. The run follows the work already queued on `stream`, and has
  /// finished when this returns. An output named in `outputs` is written to the start of that memory, which must be
  /// large enough and may be an input's. The others are allocated. After an error, the content of that memory is
  /// unspecified.
  DeviceTensors run(const Stream& stream, const DeviceTensors& inputs, const Bindings& outputs = {});
  /// Forgets the state, so that the next run is like the first.
  void reset();

  /// A new plan with memory of its own, for hot loops. An input whose shape the model fixes may be left out. `values`
  /// give inputs their shapes and first contents; the others start as zeros. If one of them decides a shape or a
  /// branch (Reshape's second, say), that is fixed for this plan; such an input without a value makes a cut.
  Plan prepare(const Shapes& shapes = {}, const Tensors& values = {});
  /// The same, but the plan reads the inputs and writes the outputs named here in the caller's memory, which it keeps
  /// alive. An input's memory must be exactly its size, and an output's at least its size. No output may overlap
  /// another binding. Every address must be a multiple of the element's size; one that is no multiple of 16 costs a
  /// copy.
  Plan prepare(const Shapes& shapes, const Tensors& values, const Bindings& inputs, const Bindings& outputs);

  /// Times other kernels for these inputs, which should be typical, and keeps the winners on disk. The model's later
  /// plans use them, as do later loads of it on such a device. The session's state is left alone.
  TuneReport tune(const Tensors& inputs, const TuneOptions& options = {});

 private:
  std::unique_ptr<runtime::Session> session_;
};

}  // namespace reprise
