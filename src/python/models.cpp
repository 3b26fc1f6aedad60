#include "core/error.hpp"
#include "core/limits.hpp"
#include "python/bindings.hpp"
#include "reprise/compile.hpp"

namespace reprise::python {
namespace {

/// Arrays or tensors by name.
using Named = nb::typed<nb::dict, nb::str, nb::any>;
/// For each axis a size, or its least and most.
using Ranges = std::map<std::string, std::vector<std::variant<std::int64_t, std::pair<std::int64_t, std::int64_t>>>>;
/// The input that each output feeds.
using State = std::map<std::string, std::string>;
using Progress = std::optional<std::function<void(double)>>;
using Path = std::filesystem::path;

struct SessionOnDevice : Guarded<Session> {
  SessionOnDevice(const Model& model, SessionOptions options)
      : Guarded{Session{model, std::move(options)}}, stream{model.device()} {}
  Stream stream;  ///< For a run on device tensors that is given none.
};

struct PlanOnDevice : Guarded<Plan> {
  PlanOnDevice(Plan plan, Device on) : Guarded{std::move(plan)}, device{std::move(on)} {}
  Device device;
};

/// Holds its plan.
struct RunInFlight {
  PlanOnDevice* plan;
  Plan::Run run;
  Stream stream;
};

Tensors host_tensors(const Named& given) {
  Tensors tensors;
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string>(key);
    tensors.emplace(name, host_tensor(value, "the input '" + name + "'"));
  }
  return tensors;
}

template <class ToMemory>
Bindings bindings_of(const Named& given, const ToMemory& to_memory) {
  Bindings bindings;
  for (const auto [key, value] : given) bindings.emplace(nb::cast<std::string>(key), to_memory(value));
  return bindings;
}

Bindings lasting_bindings(const Named& given, const Device& device) {
  return bindings_of(given, [&](nb::handle each) { return lasting_memory_of(each, device); });
}

ShapeRanges ranges_of(const Ranges& given) {
  ShapeRanges ranges;
  for (const auto& [name, axes] : given) {
    ShapeRange& range = ranges[name];
    for (const auto& axis : axes) {
      const auto* one = std::get_if<std::int64_t>(&axis);
      const auto [least, most] = one != nullptr ? std::pair{*one, *one} : std::get<1>(axis);
      range.least.push_back(least);
      range.most.push_back(most);
    }
  }
  return ranges;
}

std::vector<Feedback> feedback_of(const State& state) {
  std::vector<Feedback> all;
  for (const auto& [output, input] : state) all.push_back({output, input});
  return all;
}

Named run_on_device(SessionOnDevice& self, const Named& given, const Stream& stream, const Named& outputs) {
  DeviceTensors inputs;
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string>(key);
    if (is_on_device(value)) {
      inputs[name] = device_tensor(value, stream);
      continue;
    }
    const Tensor host = host_tensor(value, "the input '" + name + "'");
    inputs[name] = {Memory::device(stream.device(), host.bytes().size()), host.type(), host.shape()};
    released([&] { stream.upload(host.bytes(), inputs[name].memory); });
  }
  const Bindings bound = bindings_of(outputs, [&](nb::handle each) { return memory_of(each, stream); });
  Named results;
  for (auto& [name, tensor] : self.with([&](Session& session) { return session.run(stream, inputs, bound); }))
    results[name.c_str()] = TensorOnDevice{stream.device(), std::move(tensor)};
  return results;
}

Named run(SessionOnDevice& self, const Named& given, const std::optional<Stream>& stream, const Named& outputs) {
  bool uses_device = stream || !outputs.empty();
  for (const auto [key, value] : given) uses_device = uses_device || is_on_device(value);
  if (uses_device) return run_on_device(self, given, stream.value_or(self.stream), outputs);
  const Tensors inputs = host_tensors(given);
  Named results;
  for (const auto& [name, tensor] : self.with([&](Session& session) { return session.run(inputs); }))
    results[name.c_str()] = to_array(tensor, true);
  return results;
}

void bind_model(nb::module_& module) {
  nb::enum_<Precision>(module, "Precision")
      .value("fp32", Precision::fp32)
      .value("fp16", Precision::fp16)
      .value("bf16", Precision::bf16);
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_prop_ro("type", [](const TensorInfo& info) { return name_of(info.type); })
      .def_prop_ro("shape",
                   [](const TensorInfo& info) { return info.has_rank ? std::optional{info.shape} : std::nullopt; });
  nb::class_<ModelOptions>(module, "ModelOptions")
      .def(
          "__init__",
          [](ModelOptions* self, Precision precision, bool allow_tf32, bool use_tuning,
             const std::optional<Path>& tuning_file, const std::optional<Path>& cache_dir,
             const std::map<std::string, std::string>& choices, const std::map<std::string, std::size_t>& limits) {
            Limits raised;
            for (const auto& [name, value] : limits) set_limit(raised, name, std::to_string(value));
            new (self) ModelOptions{.allow_tf32 = allow_tf32,
                                    .use_tuning = use_tuning,
                                    .tuning_file = tuning_file.value_or(""),
                                    .cache_dir = cache_dir.value_or(""),
                                    .choices = choices,
                                    .limits = raised,
                                    .precision = precision};
          },
          nb::kw_only(), "precision"_a = Precision::fp32, "allow_tf32"_a = false, "use_tuning"_a = true,
          "tuning_file"_a = nb::none(), "cache_dir"_a = nb::none(), "choices"_a = nb::dict{}, "limits"_a = nb::dict{});
  const auto options = "options"_a.sig("ModelOptions()") = ModelOptions{};
  nb::class_<Model>(module, "Model")
      .def_static("load", &Model::load, "device"_a, "path"_a, options, nb::call_guard<nb::gil_scoped_release>{},
                  "An ONNX file, or a compiled model's folder.")
      .def_static(
          "from_bytes",
          [](const Device& device, const nb::bytes& bytes, const ModelOptions& given) {
            const std::span content{static_cast<const std::byte*>(bytes.data()), bytes.size()};
            return released([&] { return Model::from_bytes(device, content, given); });
          },
          "device"_a, "content"_a, options)
      .def_prop_ro("device", &Model::device)
      .def_prop_ro("inputs", &Model::inputs)
      .def_prop_ro("optional_inputs", &Model::optional_inputs)
      .def_prop_ro("outputs", &Model::outputs)
      .def_prop_ro("compiled_kernels", &Model::compiled_kernels);
  module.def(
      "compile_model",
      [](const Path& model, const Path& folder, const std::string& arch, const std::optional<Device>& device,
         const Ranges& shapes, const Named& values, const State& state, std::int64_t most_data_size,
         const ModelOptions& given) {
        const CompileModelOptions all{
            arch, device, ranges_of(shapes), host_tensors(values), feedback_of(state), most_data_size, given};
        released([&] { compile_model(model, folder, all); });
      },
      "model"_a, "folder"_a, nb::kw_only(), "arch"_a = "", "device"_a = nb::none(), "shapes"_a = nb::dict{},
      "values"_a = nb::dict{}, "state"_a = nb::dict{}, "most_data_size"_a = 0, options);
}

void bind_plan(nb::module_& module) {
  using Self = PlanOnDevice;
  nb::class_<RunInFlight>(module, "Run").def("wait", [](const RunInFlight& self) {
    self.plan->with([&](Plan& /*plan*/) {
      wait_interruptibly(self.stream);
      self.run.wait();
    });
  });
  nb::class_<Self>(module, "Plan")
      .def(
          "input",
          [](Self& self, std::string_view name) {
            return to_array(self.with([&](Plan& plan) { return plan.input_tensor(name); }), true);
          },
          "name"_a, nb::sig("def input(self, name: str) -> typing.Any"), "The plan's own pinned memory, to write.")
      .def(
          "output",
          [](Self& self, std::string_view name) {
            return to_array(self.with([&](Plan& plan) { return plan.output_tensor(name); }), false);
          },
          "name"_a, nb::sig("def output(self, name: str) -> typing.Any"), "The same, which each run overwrites.")
      .def(
          "device_output",
          [](Self& self, std::string_view name) {
            return TensorOnDevice{self.device, self.with([&](Plan& plan) { return plan.device_output(name); })};
          },
          "name"_a)
      .def(
          "resize", [](Self& self, const Shapes& shapes) { self.with([&](Plan& plan) { plan.resize(shapes); }); },
          "shapes"_a)
      .def(
          "replay",
          [](Self& self, const Stream& stream) {
            return RunInFlight{&self, self.with([&](Plan& plan) { return plan.replay(stream); }), stream};
          },
          "stream"_a, nb::keep_alive<0, 1>{})
      .def(
          "reset", [](Self& self, const Stream& stream) { self.with([&](Plan& plan) { plan.reset(stream); }); },
          "stream"_a)
      .def(
          "add_to",
          [](Self& self, Guarded<Graph>& to, const Named& inputs, const Named& outputs) {
            const Bindings read = lasting_bindings(inputs, self.device);
            const Bindings written = lasting_bindings(outputs, self.device);
            return self.with([&](Plan& plan) {
              const std::scoped_lock lock{to.mutex};
              return plan.add_to(to.object.value(), read, written);
            });
          },
          "graph"_a, "inputs"_a = nb::dict{}, "outputs"_a = nb::dict{})
      .def("check", [](Self& self) { self.with([](Plan& plan) { plan.check(); }); })
      .def_prop_ro("kernel_count", [](Self& self) { return self.with([](Plan& plan) { return plan.kernel_count(); }); })
      .def_prop_ro("has_cuts", [](Self& self) { return self.with([](Plan& plan) { return plan.has_cuts(); }); });
}

/// `make(session, values, inputs, outputs)` gives the plan.
template <class Make>
PlanOnDevice* new_plan(SessionOnDevice& self, const Named& values, const Named& inputs, const Named& outputs,
                       const Make& make) {
  const Device& device = self.stream.device();
  const Tensors first = host_tensors(values);
  const Bindings read = lasting_bindings(inputs, device);
  const Bindings written = lasting_bindings(outputs, device);
  return new PlanOnDevice{self.with([&](Session& session) { return make(session, first, read, written); }), device};
}

void bind_session(nb::module_& module) {
  using Self = SessionOnDevice;
  nb::class_<WarmUpReport>(module, "WarmUpReport")
      .def_ro("plans", &WarmUpReport::plans)
      .def_ro("compiled_kernels", &WarmUpReport::compiled_kernels)
      .def_ro("duration", &WarmUpReport::duration);
  nb::class_<TuneReport>(module, "TuneReport")
      .def_ro("microseconds_before", &TuneReport::microseconds_before)
      .def_ro("microseconds_after", &TuneReport::microseconds_after)
      .def_ro("is_complete", &TuneReport::is_complete)
      .def_ro("file", &TuneReport::file);
  const auto none = nb::dict{};
  nb::class_<Self>(module, "Session")
      .def(
          "__init__",
          [](Self* self, const Model& model, const State& state, std::size_t max_plans, bool use_graphs) {
            new (self) Self{model, {max_plans, use_graphs, feedback_of(state)}};
          },
          "model"_a, nb::kw_only(), "state"_a = none, "max_plans"_a = SessionOptions{}.max_plans, "use_graphs"_a = true)
      .def("run", &run, "inputs"_a, nb::kw_only(), "stream"_a = nb::none(), "outputs"_a = none,
           "Gives NumPy arrays. With an input on the device, a stream or memory for outputs, it gives DeviceTensors.")
      .def(
          "warm_up",
          [](Self& self, const Ranges& ranges, const Named& values, const Progress& progress, bool for_device_tensors) {
            const WarmUpOptions options{host_tensors(values), progress.value_or(nullptr), for_device_tensors};
            return self.with([&](Session& session) { return session.warm_up(ranges_of(ranges), options); });
          },
          "ranges"_a, nb::kw_only(), "values"_a = none, "progress"_a = nb::none(), "for_device_tensors"_a = false)
      .def("reset", [](Self& self) { self.with([](Session& session) { session.reset(); }); })
      .def(
          "rewind",
          [](Self& self, std::int64_t length) { self.with([&](Session& session) { session.rewind(length); }); },
          "length"_a)
      .def(
          "prepare",
          [](Self& self, const Shapes& shapes, const Named& values, const Named& inputs, const Named& outputs) {
            return new_plan(self, values, inputs, outputs,
                            [&](Session& session, const auto&... rest) { return session.prepare(shapes, rest...); });
          },
          "shapes"_a = none, nb::kw_only(), "values"_a = none, "inputs"_a = none, "outputs"_a = none)
      .def(
          "prepare_range",
          [](Self& self, const Ranges& ranges, const Named& values, const Named& inputs, const Named& outputs) {
            return new_plan(self, values, inputs, outputs, [&](Session& session, const auto&... rest) {
              return session.prepare_range(ranges_of(ranges), rest...);
            });
          },
          "ranges"_a, nb::kw_only(), "values"_a = none, "inputs"_a = none, "outputs"_a = none)
      .def(
          "tune",
          [](Self& self, const Named& given, double seconds, const Progress& progress) {
            const Tensors inputs = host_tensors(given);
            const TuneOptions options{std::chrono::duration<double>{seconds}, progress.value_or(nullptr)};
            return self.with([&](Session& session) { return session.tune(inputs, options); });
          },
          "inputs"_a, nb::kw_only(), "seconds"_a = TuneOptions{}.budget.count(), "progress"_a = nb::none());
}

}  // namespace

void bind_models(nb::module_& module) {
  bind_model(module);
  bind_plan(module);
  bind_session(module);
}

}  // namespace reprise::python
