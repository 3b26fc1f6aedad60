#include "runtime/kernel_store.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/stopwatch.hpp"
#include "core/thread_pool.hpp"
#include "module/bytes.hpp"
#include "module/disk_cache.hpp"

namespace reprise::runtime {

std::size_t translation_unit_count(const DeviceInfo& device) {
  // hipRTC compiles one source at a time, and is slow to begin each.
  return device.provider == Provider::hip ? 1 : core_count();
}

bool KernelStore::has_all(const plan::Sources& sources) const {
  const auto is_loaded = [&](const std::string& name) { return functions_.contains(name); };
  return std::ranges::all_of(sources,
                             [&](const auto& unit) { return std::ranges::all_of(unit->functions, is_loaded); });
}

KernelStore::Unit KernelStore::missing_in(const compiler::TranslationUnit& unit) {
  if (headers_.empty()) {
    headers_ = plan::headers_of(unit);
    headers_key_ = Hasher{}.add(headers_).add(device_.info().architecture).digest();
  }
  Unit missing = plan::kernels_of(unit);
  std::erase_if(missing, [&](const Kernel& kernel) { return functions_.contains(*kernel.name); });
  return missing;
}

Digest KernelStore::key_of(const Kernel& kernel) const {
  return Hasher{}.add("kernel").add(headers_key_).add(kernel.text).digest();
}

std::vector<KernelStore::Unit> KernelStore::left_to_compile(const plan::Sources& sources) {
  std::vector<Unit> units;
  units.reserve(sources.size());
  for (const auto& source : sources) units.push_back(missing_in(*source));
  load_noted(units);
  return units;
}

void KernelStore::load(const plan::Sources& sources) {
  const log::Stopwatch stopwatch{"compiling and loading kernels"};
  Steps steps;
  compile(left_to_compile(sources), false, steps);
}

void KernelStore::load_together(const plan::Sources& sources, Steps& steps) {
  const log::Stopwatch stopwatch{"compiling and loading kernels"};
  Unit all;
  for (const Unit& unit : left_to_compile(sources)) all.insert(all.end(), unit.begin(), unit.end());
  compile(plan::deal_out(std::move(all), translation_unit_count(device_.info())), true, steps);
}

void KernelStore::load(const plan::StoredModel& model, const plan::Program& program) {
  const log::Stopwatch stopwatch{"loading kernels"};
  for (const compiler::KernelCall& call : program.calls) {
    if (has(call.function)) continue;
    const auto has_it = [&](const auto& module) { return std::ranges::count(module.functions, call.function) > 0; };
    const std::size_t place = std::ranges::find_if(model.modules, has_it) - model.modules.begin();
    if (!stored_.contains(place)) stored_.emplace(place, Module::load(device_, model.modules.at(place).code.bytes));
    functions_.emplace(call.function, stored_.at(place).function(call.function));
  }
}

std::optional<Digest> KernelStore::noted_unit(const Kernel& kernel) const {
  const std::optional<std::vector<std::byte>> note = disk_cache::find(key_of(kernel), options_.cache_dir);
  if (!note || note->size() != sizeof(Digest)) return std::nullopt;
  Digest key;
  std::memcpy(&key, note->data(), sizeof key);
  return key;
}

/// Takes the kernels that the disk cache has in some unit out of `units`, and drops those that are then empty.
void KernelStore::load_noted(std::vector<Unit>& units) {
  std::map<std::string_view, Digest> unit_of;
  std::set<Digest> wanted;
  for (const Unit& unit : units) {
    for (const Kernel& kernel : unit) {
      const std::optional<Digest> key = noted_unit(kernel);
      if (key) unit_of[*kernel.name] = *key;
      if (key && !noted_.contains(*key)) wanted.insert(*key);
    }
  }
  const std::vector<Digest> keys{wanted.begin(), wanted.end()};
  std::vector<std::optional<Module>> modules(keys.size());
  for_each_index(keys.size(), translation_unit_count(device_.info()), [&](std::size_t i, std::size_t /*worker*/) {
    if (const auto text = disk_cache::find(keys[i], options_.cache_dir)) modules[i] = module_of(text_of(*text));
  });
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (const std::optional<Module>& module = modules[i]) noted_.emplace(keys[i], *module);
  }
  for (const auto& [name, key] : unit_of) {
    if (noted_.contains(key)) functions_.emplace(name, noted_.at(key).function(name));
  }
  for (Unit& unit : units) std::erase_if(unit, [&](const Kernel& kernel) { return functions_.contains(*kernel.name); });
  std::erase_if(units, [](const Unit& unit) { return unit.empty(); });
}

void KernelStore::compile(const std::vector<Unit>& units, bool takes_notes, Steps& steps) {
  steps.expect(units.size());
  std::vector<std::vector<Function>> functions(units.size());
  for_each_index(units.size(), translation_unit_count(device_.info()), [&](std::size_t i, std::size_t /*worker*/) {
    const std::string text = plan::text_of(units[i]);
    const Module module = module_of(text);
    for (const Kernel& kernel : units[i]) functions[i].push_back(module.function(*kernel.name));
    if (takes_notes) {
      const Digest key = Hasher{}.add("unit").add(headers_key_).add(text).digest();
      disk_cache::store(key, std::as_bytes(std::span{text}), options_.cache_dir);
      for (const Kernel& kernel : units[i])
        disk_cache::store(key_of(kernel), std::as_bytes(std::span{&key, 1}), options_.cache_dir);
    }
    steps.finish_one();
  });
  for (std::size_t i = 0; i < units.size(); ++i) {
    for (std::size_t k = 0; k < units[i].size(); ++k) functions_.emplace(*units[i][k].name, functions[i][k]);
  }
}

Module KernelStore::module_of(std::string_view kernels) const {
  return Module::compile(device_, headers_ + std::string{kernels}, options_);
}

}  // namespace reprise::runtime
