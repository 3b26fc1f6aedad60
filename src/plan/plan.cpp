#include "plan/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace reprise::plan {
namespace {

std::string_view key_of(const Segment& parent, const Tensor& answer) {
  const std::span<const std::byte> bytes =
      parent.lowered.answer_defines_symbols ? std::as_bytes(std::span{answer.shape()}) : answer.bytes();
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <class Visit>
void for_each_program(const Plan& plan, const Visit& visit) {
  for (const auto& [id, segment] : plan.segments) std::ranges::for_each(segment.programs, visit);
}

}  // namespace

bool Program::can_fault() const {
  return std::ranges::count(schedule.buffers, compiler::Buffer::Kind::status, &compiler::Buffer::kind) != 0;
}

bool Segment::kernels_can_fault() const { return std::ranges::any_of(programs, &Program::can_fault); }

bool Plan::guards_input(std::size_t place) const { return std::ranges::count(assumptions().inputs(), place) != 0; }

bool Plan::serves(const std::function<const Shape&(std::size_t)>& shape_of, const lowering::InputValues& value_of,
                  std::vector<std::int64_t>& values) {
  values.clear();
  for (std::size_t place = 0; place < signature.size(); ++place) {
    const ops::InputSignature& input = signature[place];
    const Shape& shape = shape_of(place);
    if (shape.size() != input.shape.size()) return false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (input.is_open(axis)) {
        values.push_back(shape[axis]);
      } else if (shape[axis] != input.shape[axis]) {
        return false;
      }
    }
  }
  return segments.begin()->second.lowered.assumptions.hold(values, values.size(), value_of);
}

bool Plan::shares_as(const FindSharing& find_sharing) const {
  const auto agrees = [&](const Update& each) {
    return each.sharing == Sharing::state || find_sharing(each.link) == each.sharing;
  };
  return std::ranges::all_of(first().updates.all, agrees) &&
         std::ranges::all_of(first().updates.unshared, [&](Link link) { return find_sharing(link) == Sharing::none; });
}

std::optional<SegmentId> Plan::follow(SegmentId from, const Tensor& answer, std::vector<std::int64_t>& values) {
  const Segment& parent = segments.at(from);
  values.resize(parent.lowered.assumptions.example.size());
  if (parent.lowered.answer_defines_symbols)
    values.insert(values.end(), answer.values<std::int64_t>().begin(), answer.values<std::int64_t>().end());
  const std::size_t known = values.size();
  for (auto [child, end] = parent.children.equal_range(key_of(parent, answer)); child != end; ++child) {
    if (segments.at(child->second).lowered.assumptions.hold(values, known, {})) return child->second;
  }
  values.resize(known);
  return std::nullopt;
}

SegmentId Plan::add(Segment segment) {
  const SegmentId id = next_id++;
  const Segment& added = segments.emplace(id, std::move(segment)).first->second;
  if (added.parent) {
    Segment& parent = segments.at(*added.parent);
    parent.children.emplace(key_of(parent, added.parent_answer), id);
  }
  return id;
}

void Plan::remove(SegmentId id) {
  const Segment& segment = segments.at(id);
  if (segment.parent && segments.contains(*segment.parent))
    std::erase_if(segments.at(*segment.parent).children, [&](const auto& child) { return child.second == id; });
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
        for (std::int64_t& inner : std::span{repeats}.subspan(i + 1, repeat->length))
          inner *= repeat->iterations.most();
      } else if (const auto* step = std::get_if<lowering::Compute>(&steps[i])) {
        all.push_back({id, *step, segment.programs[step->program], repeats[i]});
      }
    }
  }
  return all;
}

}  // namespace reprise::plan
