#include "graph/repro/writer.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fstream>
#include <string_view>

#include "core/error.hpp"
#include "core/file.hpp"

namespace reprise::embedded {
extern const std::string_view repro_program;
}

namespace repro::exported {
namespace {

constexpr std::string_view kProgramHead =
    R"(// Replays the graph in this folder as HIP graphs, and compares the result with plain launches.
//
//   hipcc -std=c++17 repro.cpp -o repro && ./repro
//
// It has no device code, so any C++ compiler will do:
//
//   c++ -std=c++17 -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include repro.cpp -L/opt/rocm/lib -lamdhip64 -o repro
//
// Run it in this folder, or give it the folder's path. graph.txt names the GPU that the code objects are for.
// Exit status: 0 not reproduced, 1 reproduced, 2 could not run.

)";

/// A symbol as one word, whatever it holds.
std::string symbol_word(std::string_view symbol) {
  std::string word;
  for (const char c : symbol) {
    const bool is_plain = c > ' ' && c <= '~' && c != '%' && c != '#';
    word += is_plain ? std::string{c} : fmt::format("%{:02x}", static_cast<unsigned char>(c));
  }
  return word;
}

std::string address_word(Address address) { return fmt::format("{}+{}", address.buffer, address.offset); }

std::string size_words(const Bytes& bytes) { return fmt::format("{} {:016x}", bytes->size(), checksum_of(*bytes)); }

std::string pointer_words(const Value& value) {
  std::string words;
  for (const auto& [at, target] : value.pointers) words += fmt::format(" {}={}", at, address_word(target));
  return words;
}

std::string step_lines(const Case& exported, const Step& step) {
  std::string text = fmt::format("node {} {}", step.number, Step::kKindNames.at(static_cast<int>(step.kind)));
  if (step.is_launch()) {
    text +=
        fmt::format(" {} {} grid {} block {} shared {} arguments {}", step.module, symbol_word(step.symbol),
                    fmt::join(step.grid, " "), fmt::join(step.block, " "), step.shared_bytes, step.arguments.size());
  }
  if (step.opens())
    text += fmt::format(" {} {} most {}", address_word(step.condition), step.condition_bytes, step.most_passes);
  if (!step.after.empty()) text += " after";
  for (const std::size_t before : step.after) text += fmt::format(" {}", exported.steps[before].number);
  for (const Value& argument : step.arguments) {
    text += "\n  argument ";
    for (const char byte : *argument.bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    text += pointer_words(argument);
  }
  return text + '\n';
}

std::string graph_text(const Case& exported) {
  std::string text = fmt::format("{} {}\ntarget {}\nmost-nodes {}  # in one HIP graph\n", kFormatName, kFormatVersion,
                                 exported.target, exported.most_nodes);
  text += "\n# module INDEX BYTES CHECKSUM\n";
  for (std::size_t index = 0; index < exported.modules.size(); ++index)
    text += fmt::format("module {} {}\n", index, size_words(exported.modules[index]));
  text += "\n# buffer INDEX KIND BYTES [MODULE SYMBOL]\n";
  std::string data =
      "\n# data BUFFER+OFFSET BYTES CHECKSUM, in the order of data.bin. AT=BUFFER+OFFSET is a pointer.\n";
  for (std::size_t index = 0; index < exported.buffers.size(); ++index) {
    const Buffer& buffer = exported.buffers[index];
    text += fmt::format("buffer {} {} {}", index, Buffer::kKindNames.at(static_cast<int>(buffer.kind)), buffer.size);
    if (buffer.kind == Buffer::Kind::variable) text += fmt::format(" {} {}", buffer.module, symbol_word(buffer.symbol));
    text += '\n';
    for (const auto& [offset, value] : buffer.ranges)
      data +=
          fmt::format("data {} {}{}\n", address_word({index, offset}), size_words(value.bytes), pointer_words(value));
  }
  text += data + "\n# node NUMBER kernel MODULE SYMBOL ..., then the bytes of each argument in memory order\n";
  for (const Step& step : exported.steps) text += step_lines(exported, step);
  return text + "done\n";
}

void write_pieces(const std::filesystem::path& path, const std::vector<std::string_view>& pieces) {
  std::ofstream file{path, std::ios::binary};
  for (const std::string_view piece : pieces) file << piece;
  file.close();
  if (!file) reprise::fail_io("write", path, errno);
}

}  // namespace

void require_vacant(const std::filesystem::path& folder) {
  if (folder.empty()) reprise::fail(reprise::ErrorCode::invalid_argument, "the folder's name is empty");
  std::error_code error;
  if (!std::filesystem::exists(folder, error)) return;
  if (std::filesystem::is_directory(folder, error) && std::filesystem::is_empty(folder, error)) return;
  reprise::fail(reprise::ErrorCode::io, "'{}' exists and is not an empty folder; name a new one", folder.string());
}

void write_folder(const Case& exported, const std::filesystem::path& folder) {
  require_vacant(folder);
  std::error_code error;
  const bool is_new = std::filesystem::create_directories(folder, error);
  if (error) reprise::fail_io("create", folder, error.value());

  std::vector<std::string_view> data;
  for (const Buffer& buffer : exported.buffers) {
    for (const Range& range : buffer.ranges) data.emplace_back(*range.value.bytes);
  }
  std::vector<std::filesystem::path> written;
  const auto write = [&](const std::string& name, const std::vector<std::string_view>& pieces) {
    write_pieces(written.emplace_back(folder / name), pieces);
  };
  try {
    write("repro.cpp", {kProgramHead, reprise::embedded::repro_program});
    for (std::size_t index = 0; index < exported.modules.size(); ++index)
      write(module_file(index), {*exported.modules[index]});
    write(kDataFile, data);
    write(kGraphFile, {graph_text(exported)});
  } catch (...) {
    for (const std::filesystem::path& path : written) std::filesystem::remove(path, error);
    if (is_new) std::filesystem::remove(folder, error);
    throw;
  }
}

}  // namespace repro::exported
