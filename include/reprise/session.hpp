#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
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

/// The shapes of one input: each extent lies between its two values, both included.
struct ShapeRange {
  Shape least;
  Shape most;
};
/// A key names an input, or else one of the model's open extents, whose range then has one axis. An axis without a
/// range follows one of the same name, or those that the model ties it to.
using ShapeRanges = std::map<std::string, ShapeRange, std::less<>>;

/// An output that becomes an input of the next run, without leaving the device.
struct Feedback {
  std::string output;
  std::string input;
};

struct SessionOptions {
  /// How many plans run() keeps beside those of warm_up(); the least recently used goes first.
  std::size_t max_plans = 128;
  /// False makes run() launch the kernels one by one in place of replaying a graph.
  bool use_graphs = true;
  /// The session keeps these for run(), and each prepared plan its own. A run that fails does not advance them.
  std::vector<Feedback> state{};
};

struct WarmUpOptions {
  /// Samples, best those of one typical run. They give the extents that have no range, and the values that decide a
  /// shape or a branch. Where the model must be run, they are repeated or cropped to fill other shapes, and an input
  /// without one is zeros. In a scalar or a short list, an integer that equals the samples' length along an axis that
  /// varies follows that length.
  Tensors values{};
  /// Gets the part that is done, from 0 to 1, on the calling thread. If it throws, the warm-up ends.
  std::function<void(double)> progress{};
  /// Records the graphs for the run() that takes device tensors. The other run() then records its own on first use,
  /// and compiles nothing either.
  bool for_device_tensors = false;
};

struct WarmUpReport {
  std::size_t plans = 0;             ///< That serve the range.
  std::size_t compiled_kernels = 0;  ///< That the model had not needed before, whether or not the disk cache had them.
  std::chrono::duration<double> duration{};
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

  /// Compiles a plan on first sight of these shapes' bucket, replays it and waits. The results are the caller's.
  /// State is not among them. A state input that is left out is as the last run left it, and at first zeros.
  Tensors run(const Tensors& inputs);
  /// The same for tensors in device or pinned memory. The run follows the work already queued on `stream`, and has
  /// finished when this returns. An output named in `outputs` is written to the start of that memory, which must be
  /// large enough and may be an input's. The others are allocated. After an error, the content of that memory is
  /// unspecified. But a KV cache of fixed capacity whose past and present are the same memory is updated in place, and
  /// only by a run that succeeds.
  DeviceTensors run(const Stream& stream, const DeviceTensors& inputs, const Bindings& outputs = {});
  /// Makes the plans for all shapes in `ranges` that the model takes, side by side, and keeps them. No later
  /// run in the range compiles, unless a size or a branch that depends on data goes far from where the samples led.
  /// The state is left alone. Throws if the model takes no shape of the range, or needs over 1,024 plans for it.
  WarmUpReport warm_up(const ShapeRanges& ranges, const WarmUpOptions& options = {});
  /// Forgets the state, so that the next run is like the first.
  void reset();
  /// Goes back to an earlier length of a cache that grows: each state that the last run made longer keeps only its
  /// first `length` rows along that axis. Throws, and changes nothing, if that run replaced another state as a whole.
  void rewind(std::int64_t length);

  /// A new plan with memory of its own, for hot loops. An input whose shape the model fixes may be left out. `values`
  /// give inputs their shapes and first contents; the others start as zeros. If one of them decides a shape or a
  /// branch (Reshape's second, say), that is fixed for this plan; such an input without a value makes a cut.
  Plan prepare(const Shapes& shapes = {}, const Tensors& values = {});
  /// The same, but the plan reads the inputs and writes the outputs named here in the caller's memory, which it keeps
  /// alive. An input's memory must be exactly its size, and an output's at least its size. No output may overlap
  /// another binding, except that the past and present of a KV cache of fixed capacity may be the same memory. Every
  /// address must be a multiple of the element's size; one that is no multiple of 16 costs a copy.
  Plan prepare(const Shapes& shapes, const Tensors& values, const Bindings& inputs, const Bindings& outputs);
  /// A plan for all shapes in `ranges`: see Plan::resize. It starts with the shapes of `values`, and otherwise with the
  /// largest. Memory that is named here must hold the largest shapes. State must have a fixed shape.
  Plan prepare_range(const ShapeRanges& ranges, const Tensors& values = {}, const Bindings& inputs = {},
                     const Bindings& outputs = {});

  /// Times other kernels for these inputs, which should be typical, and keeps the winners on disk. The model's later
  /// plans use them, as do later loads of it on such a device. The session's state is left alone, but
  /// its plans are dropped, so tune before a warm-up.
  TuneReport tune(const Tensors& inputs, const TuneOptions& options = {});

 private:
  std::unique_ptr<runtime::Session> session_;
};

}  // namespace reprise
