#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/text.hpp"
#include "module/cache_folder.hpp"
#include "module/cache_upkeep.hpp"

namespace reprise::cli {
namespace {

using disk_cache::Kind;

std::filesystem::path trusted_folder() {
  std::filesystem::path folder = disk_cache::folder();
  disk_cache::require_private(folder);
  return folder;
}

std::string text_of(const disk_cache::Usage& usage) {
  return fmt::format("{} file{}, {:.2f} MiB", usage.files, usage.files == 1 ? "" : "s", mebibytes(usage.bytes));
}

}  // namespace

void show_cache(const Options& options) {
  const std::filesystem::path folder = trusted_folder();
  const disk_cache::Usage kernels = disk_cache::usage_of(folder, Kind::kernels);
  const disk_cache::Usage tuning = disk_cache::usage_of(folder, Kind::tuning);
  const std::uint64_t limit = disk_cache::size_limit();
  if (options.json) return fmt::print("{}", cache_json(folder, limit, kernels, tuning));
  fmt::print("folder:  {}\nkernels: {} of at most {:.2f}\ntuning:  {}\n", printable(folder.string()), text_of(kernels),
             mebibytes(limit), text_of(tuning));
}

void clear_cache(const Options& options) {
  const std::filesystem::path folder = trusted_folder();
  const disk_cache::Usage kernels = disk_cache::clear(folder, Kind::kernels);
  const disk_cache::Usage tuning =
      (options.clear_tuning ? disk_cache::clear : disk_cache::usage_of)(folder, Kind::tuning);
  fmt::print("folder:  {}\nkernels: removed {}\ntuning:  {} {}\n", printable(folder.string()), text_of(kernels),
             options.clear_tuning ? "removed" : "kept", text_of(tuning));
}

}  // namespace reprise::cli
