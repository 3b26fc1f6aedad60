#pragma once

#include "runtime/loader.hpp"

namespace reprise::testing {

struct LoadedProgram : plan::Program, runtime::Resources {};

/// A builder and a loader, for tests that have IR programs and no model.
class ProgramLoader {
 public:
  explicit ProgramLoader(const Device& device, bool allows_tf32 = false, compiler::Answers answers = {})
      : builder_{runtime::target_of(device.info(), allows_tf32), std::move(answers),
                 runtime::translation_unit_count(device.info())},
        loader_{device, builder_} {}

  LoadedProgram load(ir::Program source) {
    plan::Program program = builder_.compile(std::move(source));
    runtime::Resources resources = loader_.load(program);
    return {std::move(program), std::move(resources)};
  }
  void load_constants(LoadedProgram& loaded) { loaded.constants = loader_.load_constants(loaded.schedule); }
  std::size_t function_count() const { return loader_.function_count(); }

 private:
  plan::Builder builder_;
  runtime::Loader loader_;
};

}  // namespace reprise::testing
