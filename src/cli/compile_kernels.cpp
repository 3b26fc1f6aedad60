#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "cli/build_plan.hpp"
#include "cli/text.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/log.hpp"
#include "module/bytes.hpp"
#include "module/compile.hpp"
#include "module/names.hpp"
#include "module/resources.hpp"

namespace reprise::cli {
namespace {

namespace fs = std::filesystem;

std::string cell(const std::optional<std::size_t>& number) { return number ? std::to_string(*number) : "-"; }

void print_resources(const std::map<std::string, KernelResources>& kernels) {
  constexpr std::string_view kRow = "{:>9}  {:>6}  {:>12}  {:>13}  {}\n";
  fmt::print(kRow, "registers", "scalar", "shared bytes", "scratch bytes", "kernel");
  for (const auto& [symbol, used] : kernels) {
    fmt::print(kRow, cell(used.registers), cell(used.scalar_registers), used.shared_bytes, cell(used.scratch_bytes),
               printable(names::signature_of(symbol)));
  }
}

/// The code object replaces a file, which must not be one of the sources.
void check_output(const fs::path& output, const fs::path& source) {
  std::error_code ignored;
  if (fs::equivalent(output, source, ignored) || is_kernel_source(output.string()))
    fail(ErrorCode::invalid_argument, "-o '{}' names a source file; name a code object, such as kernels.co",
         output.string());
  if (fs::is_directory(output, ignored))
    fail(ErrorCode::invalid_argument, "-o '{}' is a folder; kernels are compiled to a file", output.string());
}

}  // namespace

bool is_kernel_source(const std::string& path) {
  std::string extension = fs::path{path}.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const auto known = {".hip", ".cu", ".cuh", ".cpp", ".cc", ".cxx", ".h", ".hpp"};
  return std::ranges::count(known, extension) > 0;
}

void compile_kernels(const Options& options) {
  const std::optional<Device> device = device_unless_arch(options);
  const std::string target = device ? target_of(*device) : options.arch;
  const fs::path output = options.output_folder;
  check_output(output, options.model);
  const SharedBytes source = map_file(options.model);
  const std::vector<std::byte> code =
      compile_code_object(target, reprise::text_of(source.bytes),
                          {.name = options.model,
                           .defines = options.defines,
                           .include_folders = {options.include_folders.begin(), options.include_folders.end()},
                           .instances = options.instances});
  const auto kernels = resources_of(target, code);
  write_file(output, code);
  fmt::print("{}: {} kernel{} for {}, {} bytes\n", printable(output.string()), kernels.size(),
             kernels.size() == 1 ? "" : "s", printable(target), code.size());
  if (kernels.empty()) {
    log::warning("{} has no kernel; name a template's instances with --instance", printable(options.model));
  } else {
    print_resources(kernels);
  }
}

}  // namespace reprise::cli
