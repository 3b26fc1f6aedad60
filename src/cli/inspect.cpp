#include <fmt/core.h>

#include <map>
#include <set>

#include "cli/commands.hpp"
#include "cli/compilation.hpp"
#include "cli/json.hpp"
#include "cli/text.hpp"

namespace reprise::cli {
namespace {

using compiler::Launch;

std::string headline(std::size_t index, const Launch& launch, std::int64_t turns) {
  return fmt::format("{}: {}{}, {} blocks of {} threads{}", index, launch.kernel.kind,
                     launch.uses_matrix_unit ? " on the matrix unit" : "", launch.blocks, launch.kernel.threads,
                     turns > 1 ? fmt::format(", {} times", turns) : "");
}

void print_text(const Compilation& compilation) {
  std::size_t kernels = 0;
  std::size_t on_matrix_unit = 0;
  auto part = compilation.parts.begin();
  for (std::size_t index = 0; index < compilation.segments.size(); ++index) {
    for (; part != compilation.parts.end() && part->segment == index; ++part) {
      for (const Launch& launch : part->schedule.launches) {
        fmt::print("kernel {}\n", headline(kernels++, launch, part->turns));
        for (const std::string& name : compilation.names_of(launch.origins)) fmt::print("  {}\n", printable(name));
        on_matrix_unit += launch.uses_matrix_unit ? 1 : 0;
      }
    }
    const ops::Segment& segment = compilation.segments[index];
    if (!segment.is_last()) fmt::print("cut: {}\n", printable(compilation.reason_for(segment)));
  }
  for (const compiler::Question& question : compilation.choices.asked) {
    fmt::print("choice: {}={}\n", printable(question.subject), printable(compilation.answer_to(question)));
    fmt::print("  of {}\n", printable(join(question.options, " | ")));
  }
  fmt::print("target:   {}\n", printable(compilation.target.name));
  fmt::print("kernels:  {} ({} on the matrix unit)\n", kernels, on_matrix_unit);
  fmt::print("segments: {}\n", compilation.segments.size());
  fmt::print("arena:    {} bytes\n", compilation.arena_bytes());
}

using Writers = std::set<std::string>;

void print_edges(const Writers& sources, const std::string& to) {
  for (const std::string& from : sources) fmt::print("  {} -> {};\n", from, to);
}

void print_dot_kernels(const Compilation& compilation, const Part& part, std::size_t& kernels,
                       std::map<ops::Slot, Writers>& slots) {
  const compiler::Schedule& schedule = part.schedule;
  std::vector<Writers> writers(schedule.buffers.size());
  for (std::size_t i = 0; i < schedule.inputs.size(); ++i) writers[schedule.inputs[i]] = slots[part.step.inputs[i]];
  for (const Launch& launch : schedule.launches) {
    const std::string id = fmt::format("kernel{}", kernels);
    std::string label = headline(kernels++, launch, part.turns) + "\\l";
    for (const std::string& name : compilation.names_of(launch.origins)) label += dot_text(name) + "\\l";
    fmt::print("  {} [shape=box, label=\"{}\"];\n", id, label);
    Writers sources;
    for (const std::size_t buffer : std::span{launch.buffers}.subspan(launch.written)) {
      sources.insert(writers[buffer].begin(), writers[buffer].end());
    }
    print_edges(sources, id);
    for (const std::size_t buffer : std::span{launch.buffers}.first(launch.written)) writers[buffer].insert(id);
  }
  for (std::size_t i = 0; i < schedule.outputs.size(); ++i) slots[part.step.outputs[i]] = writers[schedule.outputs[i]];
}

/// The edges are the flow of data, from the model's inputs through the kernels to its outputs. A loop's own are left
/// out.
void print_dot(const Compilation& compilation) {
  const onnx::Graph& graph = compilation.model.graph;
  std::map<ops::Slot, Writers> slots;
  fmt::print("digraph plan {{\n");
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    fmt::print("  input{} [label=\"{}\"];\n", i, dot_text(graph.inputs[i].name));
    slots[i] = {fmt::format("input{}", i)};
  }
  std::size_t kernels = 0;
  for (const Part& part : compilation.parts) print_dot_kernels(compilation, part, kernels, slots);
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    fmt::print("  output{} [label=\"{}\"];\n", i, dot_text(graph.outputs[i].name));
    if (compilation.segments.back().is_last())
      print_edges(slots[compilation.parts.back().step.outputs[i]], fmt::format("output{}", i));
  }
  fmt::print("}}\n");
}

}  // namespace

void inspect(const Options& options) {
  const Compilation compilation = compile_model(options, true);
  if (options.json) {
    fmt::print("{}", inspection_json(compilation));
  } else if (options.dot) {
    print_dot(compilation);
  } else if (options.source) {
    for (const Part& part : compilation.parts) {
      for (const compiler::TranslationUnit& unit : part.linked.units) fmt::print("{}", unit.source);
    }
  } else {
    print_text(compilation);
  }
}

}  // namespace reprise::cli
