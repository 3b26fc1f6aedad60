#include "compiler/codegen/horizontal_fusion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "compiler/codegen/writer.hpp"

namespace reprise::compiler {
namespace {

// A kernel moves up past at most this many launches, since its result takes up memory from then on.
constexpr std::size_t kFurthestMove = 8;
// Bounds compile time.
constexpr std::size_t kMostRowKernels = 128;
constexpr std::size_t kMostTileKernels = 8;
// Each reduction has shared memory of its own, and is slow to compile.
constexpr std::size_t kMostAnchors = 32;
// Arguments may take 4 KiB, and HIP counts a grid's threads in 32 bits.
constexpr std::size_t kMostPointers = 256;
constexpr std::size_t kMostIntegers = 128;
constexpr std::int64_t kMostBlocks = 1 << 21;

struct Draft {
  Bundle members;
  std::size_t anchors = 0;
  std::size_t pointers = 0;
  std::size_t arguments = 0;
  std::int64_t blocks = 0;
};

bool can_join(const Draft& draft, const Kernel& first, const Group& group, const Kernel& kernel) {
  return !kernel.family.empty() && kernel.family == first.family && kernel.launch.kernel.cluster == 1 &&
         first.launch.kernel.cluster == 1 && draft.anchors + group.anchors.size() <= kMostAnchors &&
         draft.arguments + kernel.launch.kernel.open.size() < kMostIntegers &&
         draft.members.size() < (kernel.family == kRowFamily ? kMostRowKernels : kMostTileKernels) &&
         draft.pointers + kernel.reads.size() < kMostPointers && draft.blocks + kernel.launch.blocks <= kMostBlocks;
}

/// A part's body, with its integers numbered from `first` and with its own count of blocks.
std::string body_of(const KernelTemplate& part, std::size_t first) {
  constexpr std::string_view kBlock = "blockIdx.x";
  std::string text;
  text.reserve(2 * part.body.size());
  std::string_view rest = part.body;
  for (auto mark = rest.find('$'); mark != std::string_view::npos; mark = rest.find('$')) {
    std::size_t i = 0;
    const char* end = std::from_chars(rest.data() + mark + 1, rest.data() + rest.size(), i).ptr;
    text.append(rest.substr(0, mark + 1)).append(fmt::format_int{first + i}.c_str()).push_back('$');
    rest.remove_prefix(end + 1 - rest.data());
  }
  text += rest;
  for (auto at = text.find(kBlock); at != std::string::npos; at = text.find(kBlock, at))
    text.replace(at, kBlock.size(), "own_block");
  return text;
}

void list_buffers(const std::vector<Launch>& parts, Launch& whole) {
  const auto add = [&](std::size_t buffer) {
    if (std::ranges::count(whole.buffers, buffer) == 0) whole.buffers.push_back(buffer);
  };
  for (const Launch& part : parts) add(part.buffers[0]);
  whole.written = whole.buffers.size();
  for (const Launch& part : parts) std::ranges::for_each(part.buffers, add);
}

std::string parameters_of(const Launch& whole, const Schedule& schedule) {
  std::vector<std::string> parameters;
  for (std::size_t i = 0; i < whole.buffers.size(); ++i) {
    const Buffer& buffer = schedule.buffers[whole.buffers[i]];
    parameters.push_back(buffer.kind == Buffer::Kind::status
                             ? fmt::format("int* b{}", i)
                             : fmt::format("{}{}* b{}", i < whole.written ? "" : "const ",
                                           stored_name(schedule.program[buffer.value].type), i));
  }
  return fmt::format("{}", fmt::join(parameters, ", "));
}

}  // namespace

std::vector<Bundle> find_bundles(const std::vector<Group>& groups, const std::vector<Kernel>& kernels) {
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
    draft.pointers += kernel.reads.size() + 1;
    draft.arguments += kernel.launch.kernel.open.size() + 1;
    draft.blocks += kernel.launch.blocks;
    if (const std::optional<ir::Value> result = groups[i].result())
      first_reader[*result] = std::max(first_reader[*result], place + 1);
  }
  std::vector<Bundle> bundles;
  bundles.reserve(drafts.size());
  for (Draft& draft : drafts) bundles.push_back(std::move(draft.members));
  return bundles;
}

Launch join_launches(std::vector<Launch> parts, const Schedule& schedule) {
  if (parts.size() == 1) return std::move(parts[0]);
  Launch whole{.kernel = {.kind = "map", .threads = parts[0].kernel.threads},
               .blocks = 0,
               .uses_matrix_unit = parts[0].uses_matrix_unit};
  list_buffers(parts, whole);
  KernelTemplate& kernel = whole.kernel;
  kernel.parameters = parameters_of(whole, schedule);
  kernel.body = "  unsigned rest = blockIdx.x;\n";
  std::set<int> origins;
  for (const Launch& part : parts) {
    std::string arguments = "rest";
    for (const std::size_t buffer : part.buffers)
      arguments += fmt::format(", b{}", std::ranges::find(whole.buffers, buffer) - whole.buffers.begin());
    const std::size_t count = kernel.integers.size();
    kernel.body += fmt::format(
        "  if (rest < ${0}$) return [&](unsigned own_block, {1}) RP_INLINE {{\n{2}  }}({3});\n"
        "  rest -= ${0}$;\n",
        count, part.kernel.parameters, body_of(part.kernel, count + 1), arguments);
    if (part.is_general) kernel.open.push_back(count);
    for (const std::size_t i : part.kernel.open) kernel.open.push_back(count + 1 + i);
    whole.is_general = whole.is_general || part.is_general;
    kernel.integers.push_back(part.blocks);
    kernel.integers.insert(kernel.integers.end(), part.kernel.integers.begin(), part.kernel.integers.end());
    if (part.kernel.kind != "map") kernel.kind = part.kernel.kind;
    kernel.shared_bytes = std::max(kernel.shared_bytes, part.kernel.shared_bytes);
    whole.blocks += part.blocks;
    whole.work.add(part.work);
    origins.insert(part.origins.begin(), part.origins.end());
  }
  whole.origins.assign(origins.begin(), origins.end());
  return whole;
}

}  // namespace reprise::compiler
