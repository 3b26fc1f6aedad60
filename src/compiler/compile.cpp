#include "compiler/compile.hpp"

#include <algorithm>
#include <map>

#include "compiler/codegen/horizontal_fusion.hpp"
#include "compiler/codegen/overlap.hpp"
#include "compiler/fusion/chains.hpp"
#include "compiler/fusion/gemvs.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/schedule/choices.hpp"
#include "compiler/schedule/memory.hpp"
#include "compiler/schedule/work.hpp"
#include "compiler/target/mma.hpp"
#include "core/error.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

ir::Program rewrite(Rewriter rewriter, const Target& target) {
  join_attention(rewriter);
  multiply_codes(rewriter);
  narrow_floats(rewriter, target);
  simplify_masks(rewriter);
  put_weights_second(rewriter);
  sink_views(rewriter);
  nest_concats(rewriter);
  merge_siblings(rewriter, target);
  unfold_stems(rewriter);
  turn_operands(rewriter);
  pack_weights(rewriter, target);
  reduce_thin_contractions(rewriter, target);
  spread_ranges(rewriter);
  split_long_reductions(rewriter);
  return separate_outputs(settle_precision(std::move(rewriter).finish(), target));
}

Kernel generate_by_kind(const GroupInProgram& source, const Target& target) {
  switch (source.group.kind) {
    case Group::Kind::contraction: return generate_gemm(source, target);
    case Group::Kind::attention: return generate_attention(source, target);
    case Group::Kind::chain: return generate_chain(source, target);
    case Group::Kind::gemv: return generate_mma_gemv(source, target);
    case Group::Kind::library_op: return generate_library_op(source, target);
    default: return generate_rows(source, target);
  }
}

Kernel generate(const GroupInProgram& source, const Target& target) {
  if (target.choices != nullptr) target.choices->taken.clear();
  Kernel kernel = generate_by_kind(source, target);
  if (target.choices != nullptr) kernel.launch.work.choices = target.choices->taken;
  return kernel;
}

/// 4-bit elements come in pairs.
Size live_bytes_of(const ir::Node& node) { return ceil_div(node.size * bytes_of(node.type, 2), 2); }

/// Gives each kernel's values their buffers.
class Binder {
 public:
  Binder(Schedule& schedule, const Fusion& fusion) : schedule_{schedule}, program_{schedule.program}, fusion_{fusion} {
    for (const Value input : program_.inputs)
      schedule.inputs.push_back(buffer_of_[input] = add(Buffer::Kind::input, input));
    for (const Value output : program_.outputs) schedule.outputs.push_back(add(Buffer::Kind::output, output));
    for (Buffer& buffer : schedule.buffers) buffer.streamed = true;
  }

  Launch bind(const Group& group, Kernel kernel) {
    std::vector<std::size_t>& buffers = kernel.launch.buffers;
    buffers.push_back(destination_of(group));
    for (const Value value : group.side_results) buffers.push_back(buffer_of_[value] = add(Buffer::Kind::arena, value));
    // In host memory, each scattered store would be a separate bus transfer.
    constexpr std::size_t kFewStores = 4096;
    if (kernel.scatters && schedule_.buffers[buffers[0]].bytes > kFewStores)
      schedule_.buffers[buffers[0]].streamed = false;
    // A library op may read what it has written.
    if (group.kind == Group::Kind::library_op) schedule_.buffers[buffers[0]].streamed = false;
    for (const Value value : kernel.reads) {
      if (!buffer_of_.contains(value)) buffer_of_[value] = add_constant(value);
      buffers.push_back(buffer_of_[value]);
      Buffer& read = schedule_.buffers[buffers.back()];
      if (read.kind != Buffer::Kind::input || !fusion_.read_once[value]) read.streamed = false;
    }
    if (kernel.can_fault) buffers.push_back(status());
    count_work(program_, fusion_, group, kernel.launch.work);
    return std::move(kernel.launch);
  }

 private:
  std::size_t add(Buffer::Kind kind, Value value) {
    const ir::Node& node = program_[value];
    schedule_.buffers.push_back({.kind = kind,
                                 .value = value,
                                 .bytes = bytes_of(node.type, node.size.most()),
                                 .live_bytes = live_bytes_of(node)});
    return schedule_.buffers.size() - 1;
  }

  std::size_t destination_of(const Group& group) {
    const std::optional<Value> result = group.result();
    if (!result) return schedule_.outputs[group.output.value()];
    const auto [entry, is_new] = buffer_of_.try_emplace(*result);
    if (is_new) entry->second = group.output ? schedule_.outputs[*group.output] : add(Buffer::Kind::arena, *result);
    return entry->second;
  }

  std::size_t add_constant(Value value) {
    if (fusion_.placement[value] != Placement::folded)
      fail(ErrorCode::internal, "a value is read before it is written");
    return add(Buffer::Kind::constant, value);
  }

  std::size_t status() {
    if (!status_) {
      status_ = schedule_.buffers.size();
      schedule_.buffers.push_back(
          {.kind = Buffer::Kind::status, .bytes = sizeof(std::int32_t), .live_bytes = sizeof(std::int32_t)});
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
  Schedule schedule{.program = rewrite(Rewriter{std::move(program)}, target)};
  Fusion fusion = fuse(schedule.program);
  join_gemvs(schedule.program, target, fusion);
  join_chains(schedule.program, target, fusion);
  Binder binder{schedule, fusion};
  std::vector<Kernel> kernels;
  kernels.reserve(fusion.groups.size());
  for (const Group& group : fusion.groups) kernels.push_back(generate({schedule.program, fusion, group}, target));
  for (const FusedSet& fused : plan_horizontal_fusion(fusion.groups, kernels)) {
    int threads = 0;
    for (const std::size_t i : fused) threads = std::max(threads, kernels[i].launch.kernel.threads);
    std::vector<Launch> parts;
    for (const std::size_t i : fused) {
      if (kernels[i].launch.kernel.threads != threads)
        kernels[i] = generate({schedule.program, fusion, fusion.groups[i], threads}, target);
      parts.push_back(binder.bind(fusion.groups[i], std::move(kernels[i])));
    }
    schedule.launches.push_back(join_launches(std::move(parts), schedule));
  }
  overlap_launches(schedule, target);
  plan_arena(schedule);
  return schedule;
}

}  // namespace reprise::compiler
