#include "compiler/codegen/horizontal_fusion.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/codegen/writer.hpp"

namespace reprise::compiler {
namespace {

// A kernel moves at most this many launches earlier, since its result takes up memory from then on.
constexpr std::size_t kFurthestMove = 8;
// Bounds compile time.
constexpr std::size_t kMostRowKernels = 128;
// Each reduction has shared memory of its own, and is slow to compile.
constexpr std::size_t kMostAnchors = 32;
// Arguments may take 4 KiB, and HIP counts a grid's threads in 32 bits.
constexpr std::size_t kMostPointers = 256;
constexpr std::int64_t kMostBlocks = 1 << 21;

struct Draft {
  FusedSet members;
  std::size_t anchors = 0;
  std::size_t pointers = 0;
  std::int64_t blocks = 0;
};

bool can_join(const Draft& draft, const Kernel& first, const Group& group, const Kernel& kernel) {
  return kernel.family && kernel.family == first.family && kernel.launch.kernel.cluster == 1 &&
         first.launch.kernel.cluster == 1 && draft.anchors + group.anchors.size() <= kMostAnchors &&
         draft.members.size() < (kernel.family == kRowFamily ? kMostRowKernels : kMostTileKernels) &&
         draft.pointers + kernel.reads.size() < kMostPointers &&
         draft.blocks + kernel.launch.blocks.most() <= kMostBlocks;
}

void list_buffers(const std::vector<Launch>& parts, Launch& whole) {
  const auto add = [&](std::size_t buffer) {
    if (std::ranges::count(whole.buffers, buffer) == 0) whole.buffers.push_back(buffer);
  };
  for (const Launch& part : parts) std::ranges::for_each(std::span{part.buffers}.first(part.written), add);
  whole.written = whole.buffers.size();
  for (const Launch& part : parts) std::ranges::for_each(part.buffers, add);
}

}  // namespace

Exprs pointers_of(const Launch& launch, const Schedule& schedule) {
  Exprs pointers;
  for (std::size_t i = 0; i < launch.buffers.size(); ++i) {
    const Buffer& buffer = schedule.buffers[launch.buffers[i]];
    const bool is_status = buffer.kind == Buffer::Kind::status;
    const ElementType type = is_status ? ElementType::int32 : schedule.program[buffer.value].type;
    pointers.push_back(code::variable(is_status || i < launch.written ? code::pointer(type) : code::const_pointer(type),
                                      "b", static_cast<std::int64_t>(i)));
  }
  return pointers;
}

std::vector<FusedSet> plan_horizontal_fusion(const std::vector<Group>& groups, const std::vector<Kernel>& kernels) {
  std::vector<Draft> drafts;
  std::map<ir::Value, std::size_t> first_reader;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Kernel& kernel = kernels[i];
    std::size_t place = drafts.size() - std::min(drafts.size(), kFurthestMove);
    for (const ir::Value read : kernel.reads) {
      if (const auto known = first_reader.find(read); known != first_reader.end())
        place = std::max(place, known->second);
    }
    while (place < drafts.size() && !can_join(drafts[place], kernels[drafts[place].members[0]], groups[i], kernel))
      ++place;
    Draft& draft = place < drafts.size() ? drafts[place] : drafts.emplace_back();
    draft.members.push_back(i);
    draft.anchors += groups[i].anchors.size();
    draft.pointers += kernel.reads.size() + kernel.launch.written;
    draft.blocks += kernel.launch.blocks.most();
    if (const std::optional<ir::Value> result = groups[i].result())
      first_reader[*result] = std::max(first_reader[*result], place + 1);
    for (const ir::Value result : groups[i].side_results) first_reader[result] = place + 1;
  }
  std::vector<FusedSet> sets;
  sets.reserve(drafts.size());
  for (Draft& draft : drafts) sets.push_back(std::move(draft.members));
  return sets;
}

Launch join_launches(std::vector<Launch> parts, const Schedule& schedule) {
  if (parts.size() == 1) return std::move(parts[0]);
  Launch whole{.kernel = {.kind = "map", .threads = parts[0].kernel.threads, .resident = parts[0].kernel.resident},
               .blocks = 0,
               .uses_matrix_unit = parts[0].uses_matrix_unit};
  list_buffers(parts, whole);
  KernelTemplate& kernel = whole.kernel;
  const Exprs pointers = pointers_of(whole, schedule);
  // The block index, less the blocks of the parts so far.
  const Expr rest = code::variable(code::kUnsigned, "rest");
  std::vector<Stmt> body{code::construct(rest, code::kUnsigned, {code::block_index()})};
  std::vector<Stmt> reads;
  std::set<int> origins;
  for (const Launch& part : parts) {
    Exprs arguments{rest};
    for (const std::size_t buffer : part.buffers)
      arguments.push_back(pointers[std::ranges::find(whole.buffers, buffer) - whole.buffers.begin()]);
    // A part's number of blocks comes before its own integers.
    const std::size_t count = kernel.integers.size();
    const Expr blocks = code::integer(count);
    const Expr run_part = code::call(code::kOpaque, code::part(part.kernel.function, count + 1), arguments);
    body.push_back(code::when(code::less(rest, blocks), code::return_value(run_part)));
    body.push_back(code::assign(rest, rest - blocks));
    if (!part.blocks.is_fixed()) reads.push_back(code::read_integer(count));
    for (const std::size_t slot : part.kernel.divisors) kernel.divisors.push_back(count + 1 + slot);
    kernel.integers.push_back(part.blocks);
    kernel.integers.insert(kernel.integers.end(), part.kernel.integers.begin(), part.kernel.integers.end());
    if (part.kernel.kind != "map") kernel.kind = part.kernel.kind;
    kernel.shared_bytes = std::max(kernel.shared_bytes, part.kernel.shared_bytes);
    whole.blocks += part.blocks;
    whole.work.add(part.work);
    origins.insert(part.origins.begin(), part.origins.end());
  }
  body.insert(body.begin(), reads.begin(), reads.end());
  kernel.function = code::lambda(pointers, code::sequence(body));
  whole.origins.assign(origins.begin(), origins.end());
  return whole;
}

}  // namespace reprise::compiler
