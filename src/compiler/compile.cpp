#include "compiler/compile.hpp"

#include <map>

#include "compiler/codegen/generate.hpp"
#include "compiler/memory.hpp"
#include "compiler/passes/passes.hpp"
#include "core/error.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

ir::Program rewrite(ir::Program program, const Target& target) {
  program = join_attention(remove_dead_nodes(std::move(program)));
  program = merge_siblings(sink_views(put_weights_second(program)));
  program = split_long_reductions(reduce_thin_contractions(program, target));
  return pack_weights(program, target);
}

Kernel generate(const GroupInProgram& source, const Target& target) {
  switch (source.group.kind) {
    case Group::Kind::contraction: return generate_contraction(source, target);
    case Group::Kind::attention: return generate_attention(source, target);
    case Group::Kind::routine: return generate_routine(source, target);
    default: return generate_rows(source, target);
  }
}

/// Gives each kernel's values their buffers.
class Binder {
 public:
  Binder(Schedule& schedule, const Fusion& fusion) : schedule_{schedule}, program_{schedule.program}, fusion_{fusion} {
    for (const Value input : program_.inputs)
      schedule.inputs.push_back(buffer_of_[input] = add(Buffer::Kind::input, input));
    for (const Value output : program_.outputs) schedule.outputs.push_back(add(Buffer::Kind::output, output));
    for (Buffer& buffer : schedule.buffers) buffer.streamed = true;
  }

  void bind(const Group& group, Kernel kernel) {
    std::vector<std::size_t>& buffers = kernel.launch.buffers;
    buffers.push_back(group.output ? schedule_.outputs[*group.output] : add(Buffer::Kind::arena, group.root));
    if (!group.is_copy) buffer_of_[group.root] = buffers[0];
    // Each scattered store would be a transfer of its own.
    constexpr std::size_t kFewStores = 4096;
    if (kernel.scatters && schedule_.buffers[buffers[0]].bytes > kFewStores)
      schedule_.buffers[buffers[0]].streamed = false;
    // A routine may read what it has written.
    if (group.kind == Group::Kind::routine) schedule_.buffers[buffers[0]].streamed = false;
    for (const Value value : kernel.reads) {
      if (!buffer_of_.contains(value)) buffer_of_[value] = add_constant(value);
      buffers.push_back(buffer_of_[value]);
      Buffer& read = schedule_.buffers[buffers.back()];
      if (read.kind != Buffer::Kind::input || !fusion_.read_once[value]) read.streamed = false;
    }
    if (kernel.can_fault) buffers.push_back(status());
    schedule_.launches.push_back(std::move(kernel.launch));
  }

 private:
  std::size_t add(Buffer::Kind kind, Value value) {
    const ir::Node& node = program_[value];
    schedule_.buffers.push_back({.kind = kind, .value = value, .bytes = bytes_of(node.type, node.size)});
    return schedule_.buffers.size() - 1;
  }

  std::size_t add_constant(Value value) {
    if (fusion_.placement[value] != Placement::folded)
      fail(ErrorCode::internal, "a value is read before it is written");
    return add(Buffer::Kind::constant, value);
  }

  std::size_t status() {
    if (!status_) {
      status_ = schedule_.buffers.size();
      schedule_.buffers.push_back({.kind = Buffer::Kind::status, .bytes = sizeof(std::int32_t)});
    }
    return *status_;
  }

  Schedule& schedule_;
  const ir::Program& program_;
  const Fusion& fusion_;
  std::map<Value, std::size_t> buffer_of_;
  std::optional<std::size_t> status_;
};

}  // namespace

Schedule compile(ir::Program program, const Target& target) {
  Schedule schedule{.program = rewrite(std::move(program), target)};
  const Fusion fusion = fuse(schedule.program);
  Binder binder{schedule, fusion};
  for (const Group& group : fusion.groups) binder.bind(group, generate({schedule.program, fusion, group}, target));
  plan_arena(schedule);
  return schedule;
}

}  // namespace reprise::compiler
