#include <nanobind/stl/array.h>

#include "core/element_type.hpp"
#include "core/error.hpp"
#include "python/bindings.hpp"

namespace reprise::python {
namespace {

using Extents = std::variant<std::uint32_t, std::array<std::uint32_t, 2>, std::array<std::uint32_t, 3>>;

Dim3 dim3_of(const Extents& extents) {
  if (const auto* two = std::get_if<1>(&extents)) return {(*two)[0], (*two)[1]};
  if (const auto* three = std::get_if<2>(&extents)) return {(*three)[0], (*three)[1], (*three)[2]};
  return std::get<0>(extents);
}

/// Python's own numbers have no size.
Tensor value_of(nb::handle object) {
  if (!nb::hasattr(object, "dtype")) {
    fail(ErrorCode::invalid_argument,
         "a value of the type {} cannot go to a kernel; give a NumPy scalar, such as numpy.int32(5)",
         nb::inst_name(object).c_str());
  }
  return host_tensor(object.attr("__array__")(), "the value");
}

ByValue bytes_of_scalar(const Tensor& value) {
  ByValue bytes;
  visit_type(value.type(), [&]<class T>(std::type_identity<T>) { bytes = by_value(value.values<T>()[0]); });
  return bytes;
}

/// It keeps the type that a Param<T> has in C++.
struct TypedParam {
  AnyParam param;
  ElementType type;
};

Argument argument_of(nb::handle object, const Function& function) {
  if (nb::isinstance<Use>(object)) return nb::cast<Use>(object);
  if (nb::isinstance<TypedParam>(object)) return nb::cast<const TypedParam&>(object).param;
  if (nb::isinstance<Memory>(object) || is_on_device(object))
    return reads_and_writes(lasting_memory_of(object, function.device()));
  const Tensor value = value_of(object);
  if (!value.shape().empty())
    fail(ErrorCode::invalid_argument, "a kernel cannot read an array on the host; upload it to Memory");
  return bytes_of_scalar(value);
}

std::vector<Argument> arguments_of(const nb::args& given, const Function& function) {
  std::vector<Argument> arguments;
  for (const nb::handle each : given) arguments.push_back(argument_of(each, function));
  return arguments;
}

void bind_modules(nb::module_& module) {
  nb::class_<Function>(module, "Function")
      .def_prop_ro("name", &Function::name)
      .def("max_cooperative_blocks", &Function::max_cooperative_blocks, "threads"_a, "shared_bytes"_a = 0);
  nb::class_<Module>(module, "Module")
      .def_static(
          "compile",
          [](const Device& device, std::string_view source, std::vector<std::string> defines,
             std::vector<std::filesystem::path> include_folders, std::vector<std::string> instances, bool fp_contract) {
            return Module::compile(device, source,
                                   {.defines = std::move(defines),
                                    .include_folders = std::move(include_folders),
                                    .instances = std::move(instances),
                                    .fp_contract = fp_contract});
          },
          "device"_a, "source"_a, nb::kw_only(), "defines"_a = nb::tuple{}, "include_folders"_a = nb::tuple{},
          "instances"_a = nb::tuple{}, "fp_contract"_a = true, nb::call_guard<nb::gil_scoped_release>{})
      .def_static("load", nb::overload_cast<const Device&, const std::filesystem::path&>(&Module::load), "device"_a,
                  "path"_a, nb::call_guard<nb::gil_scoped_release>{})
      .def("functions", &Module::functions)
      .def("function", &Module::function, "name"_a)
      .def("variable", &Module::global, "name"_a, "The bytes of a `__device__` or `__constant__` variable.");
}

void bind_launches(nb::module_& module) {
  nb::class_<Geometry>(module, "Geometry")
      .def(
          "__init__",
          [](Geometry* self, const Extents& grid, const Extents& block, std::uint32_t shared_bytes) {
            new (self) Geometry{dim3_of(grid), dim3_of(block), shared_bytes};
          },
          "grid"_a, "block"_a, "shared_bytes"_a = 0);
  module.def("cover", &cover, "items"_a, "block"_a = 256);
  const nb::class_<Use> use{module, "Use"};
  const nb::class_<Node> node{module, "Node"};
  module.def(
      "reads", [](const Memory& memory) { return reads(memory); }, "memory"_a);
  module.def(
      "writes", [](const Memory& memory) { return writes(memory); }, "memory"_a);
  nb::class_<TypedParam>(module, "Param", "A value that can change between replays. A kernel takes it as `const T*`.")
      .def(
          "__init__",
          [](TypedParam* self, nb::handle initial) {
            const Tensor value = value_of(initial);
            new (self) TypedParam{AnyParam{value.bytes(), bytes_of_scalar({value.type(), {}}).type}, value.type()};
          },
          "initial"_a);
}

void bind_executable(nb::module_& module) {
  using Self = Guarded<Executable>;
  nb::class_<Self>(module, "Executable")
      .def(
          "replay",
          [](Self& self, const Stream& stream) {
            self.with([&](Executable& executable) { executable.replay(stream); });
            return stream;
          },
          "stream"_a, "Queues the graph, and returns the stream to wait for.")
      .def(
          "set",
          [](Self& self, const TypedParam& param, nb::handle value) {
            const Tensor given = value_of(value);
            if (given.type() != param.type)
              fail(ErrorCode::invalid_argument, "the Param holds {}, not {}", name_of(param.type),
                   name_of(given.type()));
            self.with([&](Executable& executable) { executable.set_bytes(param.param, given.bytes()); });
          },
          "param"_a, "value"_a)
      .def(
          "rebind",
          [](Self& self, const Memory& from, const Memory& to) {
            self.with([&](Executable& executable) { executable.rebind(from, to); });
          },
          "old"_a, "new"_a)
      .def(
          "swap",
          [](Self& self, const Memory& one, const Memory& other) {
            self.with([&](Executable& executable) { executable.swap(one, other); });
          },
          "one"_a, "other"_a);
}

void bind_transfers(nb::class_<Guarded<Graph>>& graphs) {
  using Self = Guarded<Graph>;
  graphs
      .def(
          "copy",
          [](Self& self, const Memory& from, const Memory& to) {
            return self.with([&](Graph& graph) { return graph.copy(from, to); });
          },
          "source"_a, "to"_a)
      .def(
          "copy",
          [](Self& self, const Pitched& from, const Pitched& to, std::size_t row_bytes, std::size_t rows,
             std::size_t slices) {
            return self.with([&](Graph& graph) { return graph.copy(from, to, {row_bytes, rows, slices}); });
          },
          "source"_a, "to"_a, "row_bytes"_a, "rows"_a, "slices"_a = 1)
      .def(
          "swap",
          [](Self& self, const Memory& one, const Memory& other) {
            return self.with([&](Graph& graph) { return graph.swap(one, other); });
          },
          "one"_a, "other"_a)
      .def(
          "fill",
          [](Self& self, const Memory& to, std::uint8_t value) {
            return self.with([&](Graph& graph) { return graph.fill(to, std::byte{value}); });
          },
          "to"_a, "value"_a, "Sets every byte.")
      .def(
          "fill_elements",
          [](Self& self, const Memory& to, nb::handle value) {
            const Tensor pattern = value_of(value);
            return self.with([&](Graph& graph) { return graph.fill_bytes(to, pattern.bytes()); });
          },
          "to"_a, "value"_a, "Repeats a NumPy scalar.");
}

/// `add` is given the graph and a copy of the body, which may be the same graph.
template <class Add>
Node add_conditional(Guarded<Graph>& self, Guarded<Graph>& body, const Add& add) {
  const Graph copy = body.with([](Graph& inner) {
    Graph graph{inner.device()};
    graph.embed(inner);
    return graph;
  });
  return self.with([&](Graph& graph) { return add(graph, copy); });
}

void bind_conditionals(nb::class_<Guarded<Graph>>& graphs) {
  using Self = Guarded<Graph>;
  const auto branch = [](Node (Graph::*add)(const Memory&, const Graph&)) {
    return [add](Self& self, const Memory& condition, Self& body) {
      return add_conditional(self, body,
                             [&](Graph& graph, const Graph& inner) { return (graph.*add)(condition, inner); });
    };
  };
  graphs.def("run_if", branch(&Graph::run_if), "condition"_a, "body"_a)
      .def("run_unless", branch(&Graph::run_unless), "condition"_a, "body"_a)
      .def(
          "run_while",
          [](Self& self, const Memory& condition, std::uint32_t most, Self& body) {
            return add_conditional(
                self, body, [&](Graph& graph, const Graph& inner) { return graph.run_while(condition, most, inner); });
          },
          "condition"_a, "max_iterations"_a, "body"_a);
}

}  // namespace

void bind_graphs(nb::module_& module) {
  bind_modules(module);
  bind_launches(module);
  bind_executable(module);
  using Self = Guarded<Graph>;
  nb::class_<Pitched>(module, "Pitched")
      .def(nb::init<Memory, std::size_t, std::size_t>(), "memory"_a, "row_pitch"_a, "slice_pitch"_a = 0);
  nb::class_<Self> graphs{module, "Graph"};
  bind_transfers(graphs);
  bind_conditionals(graphs);
  nb::borrow<nb::class_<Stream>>(nb::type<Stream>())
      .def(
          "launch",
          [](const Stream& stream, const Function& function, const Geometry& geometry, const nb::args& given,
             bool cooperative) {
            const std::vector<Argument> arguments = arguments_of(given, function);
            released([&] { stream.launch_untyped(function, geometry, arguments, {.cooperative = cooperative}); });
          },
          "function"_a, "geometry"_a, "arguments"_a, "cooperative"_a = false,
          nb::sig("def launch(self, function: Function, geometry: Geometry, *arguments: object, cooperative: bool = "
                  "False) -> None"));
  graphs
      .def(
          "__init__",
          [](Self* self, const Device& device, bool chain) {
            new (self) Self{Graph{device, {chain}}};
          },
          "device"_a, nb::kw_only(), "chain"_a = false)
      .def(
          "launch",
          [](Self& self, const Function& function, const Geometry& geometry, const nb::args& given, bool cooperative) {
            const std::vector<Argument> arguments = arguments_of(given, function);
            return self.with([&](Graph& graph) {
              return graph.launch_untyped(function, geometry, arguments, {.cooperative = cooperative});
            });
          },
          "function"_a, "geometry"_a, "arguments"_a, "cooperative"_a = false,
          nb::sig("def launch(self, function: Function, geometry: Geometry, *arguments: object, cooperative: bool = "
                  "False) -> Node"),
          "An argument is Memory or a tensor on the device, reads() or writes() of Memory, a Param, or a NumPy scalar.")
      .def(
          "order",
          [](Self& self, Node before, Node after) { self.with([&](Graph& graph) { graph.order(before, after); }); },
          "before"_a, "after"_a)
      .def(
          "export_repro",
          [](Self& self, const std::filesystem::path& folder) {
            self.with([&](Graph& graph) { graph.export_repro(folder); });
          },
          "folder"_a)
      .def("dot", [](Self& self) { return self.with([](Graph& graph) { return graph.dot(); }); })
      .def("instantiate",
           [](Self& self) { return new Guarded{self.with([](Graph& graph) { return graph.instantiate(); })}; });
}

}  // namespace reprise::python
