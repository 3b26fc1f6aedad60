#include "runtime/kernel_store.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/shape.hpp"
#include "core/stopwatch.hpp"
#include "core/thread_pool.hpp"
#include "module/bytes.hpp"
#include "module/disk_cache.hpp"

namespace reprise::runtime {
namespace {

/// Each unit pays for parsing the headers, so units are large; but a compiler's time grows faster than its source.
constexpr std::int64_t kKernelsPerUnit = 24;
constexpr std::int64_t kBytesPerUnit = 1 << 20;

/// A function's name is its kind, an underscore and a digest.
std::string_view kind_in(std::string_view name) { return name.substr(0, name.rfind('_')); }

}  // namespace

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
  const std::string_view source = unit.source;
  if (headers_.empty()) {
    headers_ = source.substr(0, unit.starts.at(0));
    headers_key_ = Hasher{}.add(headers_).add(device_.info().architecture).digest();
  }
  Unit missing;
  for (std::size_t i = 0; i < unit.functions.size(); ++i) {
    if (functions_.contains(unit.functions[i])) continue;
    const std::size_t end = i + 1 < unit.starts.size() ? unit.starts[i + 1] : source.size();
    const std::string_view text = source.substr(unit.starts[i], end - unit.starts[i]);
    missing.push_back({&unit.functions[i], text, Hasher{}.add("kernel").add(headers_key_).add(text).digest()});
  }
  return missing;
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
  std::vector<Unit> units = left_to_compile(sources);
  Unit all;
  for (const Unit& unit : units) all.insert(all.end(), unit.begin(), unit.end());
  if (all.empty()) return;
  // A kernel's kind says more about its cost than its length does, since most of its code is in the headers. So the
  // kernels of each kind are dealt out in turn.
  std::ranges::sort(all, std::greater{}, [](const Kernel& each) {
    return std::tuple{kind_in(*each.name), each.text.size(), each.key};
  });
  std::int64_t bytes = 0;
  for (const Kernel& kernel : all) bytes += std::ssize(kernel.text);
  const std::int64_t fewest = std::max(ceil_div(std::ssize(all), kKernelsPerUnit), ceil_div(bytes, kBytesPerUnit));
  const auto compilers = static_cast<std::int64_t>(translation_unit_count(device_.info()));
  units.assign(std::min(round_up(fewest, compilers), std::ssize(all)), {});
  for (std::size_t i = 0; i < all.size(); ++i) units[i % units.size()].push_back(all[i]);
  compile(units, true, steps);
}

std::optional<Digest> KernelStore::noted_unit(const Kernel& kernel) const {
  const std::optional<std::vector<std::byte>> note = disk_cache::find(kernel.key, options_.cache_dir);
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
    std::string text;
    for (const Kernel& kernel : units[i]) text += kernel.text;
    const Module module = module_of(text);
    for (const Kernel& kernel : units[i]) functions[i].push_back(module.function(*kernel.name));
    if (takes_notes) {
      const Digest key = Hasher{}.add("unit").add(headers_key_).add(text).digest();
      disk_cache::store(key, std::as_bytes(std::span{text}), options_.cache_dir);
      for (const Kernel& kernel : units[i])
        disk_cache::store(kernel.key, std::as_bytes(std::span{&key, 1}), options_.cache_dir);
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
