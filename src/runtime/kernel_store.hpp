#pragma once

#include <map>
#include <optional>

#include "plan/stored/stored_model.hpp"
#include "plan/units.hpp"
#include "reprise/module.hpp"
#include "runtime/progress.hpp"

namespace reprise::runtime {

/// Over how many translation units to spread kernels, for the shortest compilation.
std::size_t translation_unit_count(const DeviceInfo& device);

/// Compiles kernels and keeps them on a device, each only once. For one thread at a time.
class KernelStore {
 public:
  KernelStore(Device device, CompileOptions options) : device_{std::move(device)}, options_{std::move(options)} {}

  const CompileOptions& options() const { return options_; }
  bool has_all(const plan::Sources& sources) const;
  /// Loads the missing kernels of one program, in the translation units that it gives.
  void load(const plan::Sources& sources);
  /// Loads those of many programs, in as few translation units as keep every core busy.
  ///
  /// The disk cache finds code by a unit's whole text, and another process will group the kernels differently. So this
  /// also notes there which unit has each kernel.
  void load_together(const plan::Sources& sources, Steps& steps);
  /// Loads those of a compiled model's program, with the code objects that hold them.
  void load(const plan::StoredModel& model, const plan::Program& program);

  const Function& at(const std::string& name) const { return functions_.at(name); }
  bool has(const std::string& name) const { return functions_.contains(name); }
  std::size_t size() const { return functions_.size(); }
  /// A kernel stays on the device for as long as a plan uses it.
  void clear() {
    functions_.clear();
    noted_.clear();
  }

 private:
  using Kernel = plan::KernelText;
  using Unit = plan::Unit;

  Digest key_of(const Kernel& kernel) const;
  Unit missing_in(const compiler::TranslationUnit& unit);
  std::optional<Digest> noted_unit(const Kernel& kernel) const;
  /// Loads what the disk cache has noted, and returns the rest.
  std::vector<Unit> left_to_compile(const plan::Sources& sources);
  void load_noted(std::vector<Unit>& units);
  void compile(const std::vector<Unit>& units, bool takes_notes, Steps& steps);
  Module module_of(std::string_view kernels) const;

  Device device_;
  CompileOptions options_;
  std::string headers_;  ///< What every unit starts with.
  Digest headers_key_;
  std::map<std::string, Function> functions_;
  std::map<Digest, Module> noted_;  ///< The units that the disk cache's notes have led to, which have more kernels.
  std::map<std::size_t, Module> stored_;  ///< By their places in the compiled model.
};

}  // namespace reprise::runtime
