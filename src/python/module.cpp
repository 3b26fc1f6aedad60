#include "python/bindings.hpp"
#include "reprise/version.hpp"

namespace reprise::python {
namespace {

void bind_errors(nb::module_& module) {
  using enum ErrorCode;
  nb::enum_<ErrorCode>(module, "ErrorCode")
      .value("invalid_argument", invalid_argument)
      .value("invalid_model", invalid_model)
      .value("unsupported", unsupported)
      .value("no_device", no_device)
      .value("io", io)
      .value("compilation", compilation)
      .value("out_of_memory", out_of_memory)
      .value("driver", driver)
      .value("internal", internal);
  const nb::exception<Error> type{module, "Error", PyExc_RuntimeError};
  type.attr("__doc__") = "Has the attributes `code`, `call` and `node`.";
  const auto translate = [](const std::exception_ptr& thrown, void* python_type) {
    // A model's names may hold any bytes.
    const auto text = [](std::string_view bytes) {
      return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
    };
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      const nb::object raised = nb::handle{static_cast<PyObject*>(python_type)}(text(error.what()));
      raised.attr("code") = error.code();
      raised.attr("call") = text(error.call());
      raised.attr("node") = text(error.node());
      PyErr_SetObject(static_cast<PyObject*>(python_type), raised.ptr());
    }
  };
  nb::register_exception_translator(translate, type.ptr());
}

}  // namespace
}  // namespace reprise::python

NB_MODULE(_core, module) {
  using namespace reprise::python;
  bind_errors(module);
  bind_devices(module);
  bind_tensors(module);
  bind_graphs(module);
  bind_models(module);
  module.def("version", &reprise::version);
}
