#pragma once

// An exported graph, as graph.txt describes it.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

namespace repro::exported {

constexpr std::size_t kFormatVersion = 1;
constexpr const char* kFormatName = "reprise-graph";
constexpr const char* kGraphFile = "graph.txt";
constexpr const char* kDataFile = "data.bin";

inline std::string module_file(std::size_t index) { return "module_" + std::to_string(index) + ".co"; }

/// Shared, so that a copy of a case is cheap.
using Bytes = std::shared_ptr<const std::string>;

inline Bytes share(std::string bytes) { return std::make_shared<const std::string>(std::move(bytes)); }

/// FNV-1a, on words.
inline std::uint64_t checksum_of(const std::string& bytes) {
  std::uint64_t sum = 0xcbf29ce484222325;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof sum) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    sum = (sum ^ word) * 0x100000001b3;
    sum ^= sum >> 32;
  }
  return sum;
}

struct Address {
  std::size_t buffer = 0;
  std::size_t offset = 0;
};

struct Pointer {
  std::size_t at = 0;  ///< Its offset in the value that holds it.
  Address target;
};

/// Bytes, and the pointers to write over them once the buffers have addresses.
struct Value {
  Bytes bytes;
  std::vector<Pointer> pointers;
};

struct Range {
  std::size_t offset = 0;
  Value value;
};

/// An allocation, or a module's variable. An allocation holds zeros outside its ranges.
struct Buffer {
  enum class Kind { device, pinned, variable };
  static constexpr std::array<const char*, 3> kKindNames{"device", "pinned", "variable"};

  Kind kind = Kind::device;
  std::size_t size = 0;
  std::vector<Range> ranges;
  // Of a variable.
  std::size_t module = 0;
  std::string symbol;
};

/// A node. Only kernels go into HIP graphs: every other kind ends one.
struct Step {
  /// `end` closes the latest open conditional. `host` is where the host had work of its own, such as a callback.
  enum class Kind { kernel, cooperative, run_if, run_unless, run_while, end, host };
  static constexpr std::array<const char*, 7> kKindNames{"kernel", "cooperative", "if",  "unless",
                                                         "while",  "end",         "host"};

  bool is_launch() const { return kind == Kind::kernel || kind == Kind::cooperative; }
  bool opens() const { return kind == Kind::run_if || kind == Kind::run_unless || kind == Kind::run_while; }

  Kind kind = Kind::host;
  std::size_t number = 0;          ///< Its index in the graph that was exported, which shrinking keeps.
  std::vector<std::size_t> after;  ///< Indices in Case::steps, ascending.

  // Of a launch.
  std::size_t module = 0;
  std::string symbol;
  std::array<unsigned, 3> grid{}, block{};
  unsigned shared_bytes = 0;
  std::vector<Value> arguments;

  // Of a conditional. The condition holds if any of its bytes is not zero.
  Address condition;
  std::size_t condition_bytes = 0;
  unsigned most_passes = 0;
};

struct Case {
  std::string target;          ///< "gfx942", "sm_90", "cpu" or "cpu:gfx942".
  std::size_t most_nodes = 0;  ///< In one HIP graph.
  std::vector<Bytes> modules;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
};

/// Calls `visit` with each address that the step holds.
template <class SomeStep, class Visit>
void for_each_address(SomeStep& step, const Visit& visit) {
  if (step.opens()) visit(step.condition);
  for (auto& argument : step.arguments) {
    for (auto& pointer : argument.pointers) visit(pointer.target);
  }
}

/// The same for a buffer.
template <class SomeBuffer, class Visit>
void for_each_target(SomeBuffer& buffer, const Visit& visit) {
  for (auto& range : buffer.ranges) {
    for (auto& pointer : range.value.pointers) visit(pointer.target);
  }
}

}  // namespace repro::exported
