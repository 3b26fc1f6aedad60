#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/commands.hpp"
#include "cli/compilation.hpp"
#include "cli/json.hpp"
#include "cli/text.hpp"

namespace reprise::cli {
namespace {

using compiler::Launch;

std::string headline(std::size_t index, const Launch& launch) {
  return fmt::format("{}: {}{}, {} blocks of {} threads", index, launch.kernel.kind,
                     launch.uses_matrix_unit ? " on the matrix unit" : "", launch.blocks, launch.kernel.threads);
}

void print_text(const Compilation& compilation) {
  const std::vector<Launch>& launches = compilation.schedule.launches;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    fmt::print("kernel {}\n", headline(i, launches[i]));
    for (const std::string& name : compilation.names_of(launches[i].origins)) fmt::print("  {}\n", printable(name));
  }
  fmt::print("target:   {}\n", printable(compilation.target.name));
  fmt::print("kernels:  {} ({} on the matrix unit)\n", launches.size(),
             std::ranges::count_if(launches, &Launch::uses_matrix_unit));
  fmt::print("segments: {}\n", kSegments);
  fmt::print("arena:    {} bytes\n", compilation.schedule.arena_bytes);
}

/// The edges are the flow of data, from the model's inputs through the kernels to its outputs.
void print_dot(const Compilation& compilation) {
  const compiler::Schedule& schedule = compilation.schedule;
  const onnx::Graph& graph = compilation.model.graph;
  std::vector<std::set<std::string>> writers(schedule.buffers.size());
  const auto print_edges = [](const std::set<std::string>& sources, const std::string& to) {
    for (const std::string& from : sources) fmt::print("  {} -> {};\n", from, to);
  };

  fmt::print("digraph plan {{\n");
  for (std::size_t i = 0; i < schedule.inputs.size(); ++i) {
    fmt::print("  input{} [label=\"{}\"];\n", i, dot_text(graph.inputs[i].name));
    writers[schedule.inputs[i]].insert(fmt::format("input{}", i));
  }
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    const Launch& launch = schedule.launches[i];
    const std::string id = fmt::format("kernel{}", i);
    std::string label = headline(i, launch) + "\\l";
    for (const std::string& name : compilation.names_of(launch.origins)) label += dot_text(name) + "\\l";
    fmt::print("  {} [shape=box, label=\"{}\"];\n", id, label);
    std::set<std::string> sources;
    for (const std::size_t buffer : std::span{launch.buffers}.subspan(launch.written)) {
      sources.insert(writers[buffer].begin(), writers[buffer].end());
    }
    print_edges(sources, id);
    for (const std::size_t buffer : std::span{launch.buffers}.first(launch.written)) writers[buffer].insert(id);
  }
  for (std::size_t i = 0; i < schedule.outputs.size(); ++i) {
    fmt::print("  output{} [label=\"{}\"];\n", i, dot_text(graph.outputs[i].name));
    print_edges(writers[schedule.outputs[i]], fmt::format("output{}", i));
  }
  fmt::print("}}\n");
}

}  // namespace

void inspect(const Options& options) {
  const Compilation compilation = compile_model(options);
  if (options.json) {
    fmt::print("{}", inspection_json(compilation));
  } else if (options.dot) {
    print_dot(compilation);
  } else if (options.source) {
    for (const compiler::Unit& unit : compilation.linked.units) fmt::print("{}", unit.source);
  } else {
    print_text(compilation);
  }
}

}  // namespace reprise::cli
