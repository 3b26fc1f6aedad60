#include "plan/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace reprise::plan {
namespace {

std::string_view key_of(const Tensor& answer) {
  return {reinterpret_cast<const char*>(answer.bytes().data()), answer.bytes().size()};
}

template <class Visit>
void for_each_program(const Plan& plan, const Visit& visit) {
  for (const auto& [id, segment] : plan.segments) std::ranges::for_each(segment.programs, visit);
}

}  // namespace

bool Program::can_fault() const {
  return std::ranges::count(schedule.buffers, compiler::Buffer::Kind::status, &compiler::Buffer::kind) != 0;
}

bool Segment::can_fault() const { return std::ranges::any_of(programs, &Program::can_fault); }

std::optional<SegmentId> Segment::child_for(const Tensor& answer) const {
  const auto found = children.find(key_of(answer));
  return found == children.end() ? std::nullopt : std::optional{found->second};
}

bool Plan::guards_input(std::size_t place) const { return std::ranges::count(guards.inputs, place) != 0; }

bool Plan::guards_hold(const std::function<const Tensor&(std::size_t)>& value_of) const {
  const auto is_unchanged = [&](std::size_t place) {
    return std::ranges::equal(value_of(place).bytes(), signature[place].value->bytes());
  };
  return std::ranges::all_of(guards.inputs, is_unchanged) || guards.hold(value_of);
}

SegmentId Plan::add(Segment segment) {
  const SegmentId id = next_id++;
  const Segment& added = segments.emplace(id, std::move(segment)).first->second;
  if (added.parent) segments.at(*added.parent).children[std::string{key_of(added.parent_answer)}] = id;
  return id;
}

void Plan::remove(SegmentId id) {
  const Segment& segment = segments.at(id);
  if (segment.parent && segments.contains(*segment.parent))
    segments.at(*segment.parent).children.erase(std::string{key_of(segment.parent_answer)});
  segments.erase(id);
}

std::vector<SegmentId> Plan::path_to(SegmentId id) const {
  std::vector<SegmentId> path;
  for (std::optional<SegmentId> at = id; at; at = segments.at(*at).parent) path.push_back(*at);
  std::ranges::reverse(path);
  return path;
}

std::vector<std::string> Plan::names_of(const std::vector<int>& origins) const {
  std::vector<std::string> names;
  names.reserve(origins.size());
  for (const int origin : origins) names.push_back(node_name(origin));
  return names;
}

std::string Plan::reason_for_cut(const Segment& segment, const onnx::Graph& graph) const {
  const lowering::Segment& cut = segment.lowered;
  const std::string& node = node_name(cut.origin);
  if (const auto* read = std::get_if<lowering::ReadBack>(&cut.end)) {
    if (read->wanted_inputs.empty())
      return node + " needs a shape or condition that depends on data, which is read back";
    return fmt::format("{} needs the value of the input '{}', which is read back unless --input fixes it", node,
                       graph.inputs[read->wanted_inputs[0]].name);
  }
  if (std::holds_alternative<lowering::Measure>(cut.end)) return node + " has an output with a row for each step taken";
  if (cut.read_back()) return node + " has a condition that depends on data, which is read back at each step";
  return node + " is driven by the host, since its exit or its body depends on data, or it is too long for one graph";
}

std::size_t Plan::arena_bytes() const {
  std::size_t bytes = 0;
  for_each_program(*this, [&](const Program& program) { bytes = std::max(bytes, program.schedule.arena_bytes); });
  return bytes;
}

std::vector<compiler::Question> Plan::questions() const {
  std::vector<compiler::Question> all;
  for_each_program(*this, [&](const Program& program) {
    for (const compiler::Question& question : program.questions) {
      if (std::ranges::count(all, question.subject, &compiler::Question::subject) == 0) all.push_back(question);
    }
  });
  return all;
}

Sources Plan::sources() const {
  Sources all;
  for_each_program(*this, [&](const Program& program) {
    for (const auto& unit : program.sources) {
      if (std::ranges::count(all, unit) == 0) all.push_back(unit);
    }
  });
  return all;
}

std::vector<ProgramStep> program_steps(const Plan& plan) {
  std::vector<ProgramStep> all;
  for (const auto& [id, segment] : plan.segments) {
    const std::vector<lowering::Step>& steps = segment.lowered.steps;
    std::vector<std::int64_t> repeats(steps.size(), 1);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (const auto* repeat = std::get_if<lowering::Repeat>(&steps[i])) {
        for (std::int64_t& inner : std::span{repeats}.subspan(i + 1, repeat->length)) inner *= repeat->iterations;
      } else {
        const auto& step = std::get<lowering::Compute>(steps[i]);
        all.push_back({id, step, segment.programs[step.program], repeats[i]});
      }
    }
  }
  return all;
}

}  // namespace reprise::plan
