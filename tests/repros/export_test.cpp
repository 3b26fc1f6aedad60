// An export must compute what its graph does, in other memory. The graph's own memory is still there, so a pointer that
// was not relocated shows as a result that is missing from the export's.

#include "reprise/native.hpp"
#include "tests/driver/faults.hpp"
#include "tests/graph/fixture.hpp"
#include "tests/repros/example.hpp"
#include "tests/repros/imported.hpp"

namespace reprise::test {
namespace {

using exported::Verdict;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr const char* kPointers = R"(
struct __attribute__((packed)) Span { char tag; unsigned* begin; unsigned* end; };
struct Link { Link* next; unsigned value; };
extern "C" __global__ void sum_span(Span span, unsigned* to) { for (unsigned* at = span.begin; at != span.end; ++at) *to += *at; }
extern "C" __global__ void put_by_table(unsigned* const* table, unsigned value) { *table[1] = value; }
extern "C" __global__ void put_by_numbers(const unsigned long long* table, unsigned value) { *(unsigned*)*table = value; }
extern "C" __global__ void sum_list(const Link* link, unsigned* to) { for (; link; link = link->next) *to += link->value; }
extern "C" __global__ void count_down(unsigned* left) { --*left; }
)";

constexpr const char* kVariables = R"(
__device__ unsigned count = 5;
__constant__ unsigned step;
__device__ unsigned* target;
__device__ unsigned spare = 1000;
__device__ unsigned* to_spare = &spare;
extern "C" __global__ void advance() { *target = (count += step) + (*to_spare)++; }
)";

struct __attribute__((packed)) Span {
  char tag;
  unsigned* begin;
  unsigned* end;
};

struct Link {
  Link* next;
  unsigned value;
};

template <class T>
T* address_of(const Array<T>& array) {
  return static_cast<T*>(array.device_address());
}

class Export : public GraphFixture {
 protected:
  template <class Source>
  std::filesystem::path export_of(const Source& source) {
    stream.wait();
    std::filesystem::path folder = scratch.path() / std::to_string(++exports);
    source.export_repro(folder);
    return folder;
  }

  template <class T>
  Buffer<T> on_device(const std::vector<T>& values) const {
    Buffer<T> buffer{device, values.size()};
    upload(stream, values, buffer);
    return buffer;
  }

  template <class... Parameters>
  Kernel<Parameters...> pointer_kernel(const char* name) const {
    return Module::compile(device, kPointers).kernel<Parameters...>(name);
  }

  const TemporaryFolder scratch;
  int exports = 0;
};

std::vector<std::vector<std::size_t>> edges_of(const exported::Case& graph) {
  std::vector<std::vector<std::size_t>> edges;
  edges.reserve(graph.steps.size());
  for (const exported::Step& step : graph.steps) edges.push_back(step.after);
  return edges;
}

TEST_F(Export, OfManyNodesPasses) {
  Imported imported{export_of(example_graph(device))};
  EXPECT_EQ(imported.graph.steps.size(), 200);
  const Verdict verdict = imported.verdict();
  EXPECT_EQ(verdict.status, Verdict::not_reproduced);
  EXPECT_EQ(verdict.message, "not reproduced in 5 replays");
}

TEST_F(Export, GivesWhatTheGraphGives) {
  const Buffer<unsigned> work = on_device<unsigned>({1, 2, 3, 4, 5, 6, 7, 8});
  graph.launch(mix, {1, 4}, work.subarray(0, 4), work.subarray(4, 4), 7);
  graph.launch(nothing, {});
  graph.swap(work.subarray(0, 2), work.subarray(6, 2));
  graph.fill(work.subarray(2, 1), 0x01020304U);
  graph.copy(Memory{}, Memory{});
  graph.copy(work.subarray(8, 0), cell(0, 0));
  graph.copy(work, cell(0, 8));
  graph.copy(Pitched{work, 8}, Pitched{cell(8, 4), 4}, {4, 4});
  Imported imported{export_of(graph)};
  EXPECT_EQ(first_cells(12), std::vector<unsigned>(12));
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[8], 7 * 31 + 3 + 7);
  EXPECT_EQ(imported.replayed_pinned(), first_cells(12));
}

TEST_F(Export, OfAGraphMakesNoGraphCall) {
  const Device broken = device_with([](detail::DeviceState& state) {
    state.hip.hipGraphCreate = [](auto...) { return driver::hipErrorInvalidValue; };
  });
  const Pinned<unsigned> memory{broken, 1};
  Graph filling{broken};
  filling.fill(memory, std::byte{1});
  const std::filesystem::path folder = export_of(filling);
  EXPECT_THAT(Imported{folder}.replayed_pinned(), ElementsAre(0x01010101));
  const Verdict verdict = Imported{folder, broken}.verdict();
  EXPECT_EQ(verdict.status, Verdict::reproduced);
  EXPECT_EQ(verdict.message, "hipGraphCreate gave hipErrorInvalidValue");
}

TEST_F(Export, OfAnExecutableHasItsChangesAndWaitsForItsRuns) {
  const Param<unsigned> value{5};
  const Node first = graph.launch(put, {}, cell(8), 1);
  graph.launch(append, {}, cell(0, 4), value);
  graph.launch(mix, {}, cell(9), cell(10), 0);
  EXPECT_THAT(Imported{export_of(graph)}.replayed_pinned(), ElementsAre(1, 5, 0, 0, 1, 0, 0));

  Executable executable = graph.instantiate();
  const Stream other{device};
  executable.replay(other);
  executable.set(value, 6U);
  executable.set_argument(first, 0, cell(9));
  executable.set_argument(first, 1, 2U);
  Imported imported{export_of(executable)};
  EXPECT_THAT(imported.replayed_pinned(), ElementsAre(2, 5, 6, 0, 2, 2));
  using Edges = std::vector<std::vector<std::size_t>>;
  EXPECT_EQ(edges_of(imported.graph), (detail::state_of(device).is_amd() ? Edges{{}, {0}, {1}} : Edges{{}, {}, {0}}));
}

TEST_F(Export, LeavesOutTheNeighboursInAnAllocation) {
  constexpr unsigned kSecret = 0x21734573;
  const Buffer<unsigned> pool = on_device(std::vector<unsigned>(1000, kSecret));
  upload<unsigned>(stream, {1, 2}, pool.subarray(101, 2));
  graph.launch(mix, {1, 2}, pool.subarray(101, 2), cell(0, 2), 0);
  const std::filesystem::path folder = export_of(graph);
  EXPECT_EQ(text_of_file(folder / "data.bin").size(), 16);
  Imported imported{folder};
  EXPECT_THAT(imported.replayed_pinned(), ElementsAre(1, 2));
  const exported::Address from = imported.graph.steps[0].arguments[0].pointers.at(0).target;
  EXPECT_EQ(from.offset, 404);
  EXPECT_GE(imported.graph.buffers[from.buffer].size, pool.size_bytes());
}

TEST_F(Export, RelocatesPointersInValues) {
  const auto sum = pointer_kernel<Span, unsigned*>("sum_span");
  const Buffer<unsigned> values = on_device<unsigned>({1, 20, 300, 4000});
  const Span span{'x', address_of(values) + 1, address_of(values) + 4};
  graph.launch(sum, {}, span, cell(0));
  Graph declared{device};
  declared.launch({.other_uses = std::vector{reads(values.subarray(1, 3))}}, sum, {}, span, cell(0));
  const std::filesystem::path hidden_folder = export_of(graph);
  const std::filesystem::path declared_folder = export_of(declared);
  upload<unsigned>(stream, {0, 0, 0, 0}, values);
  stream.wait();
  EXPECT_THAT(Imported{hidden_folder}.replayed_pinned(), ElementsAre(4320));
  EXPECT_THAT(Imported{declared_folder}.replayed_pinned(), ElementsAre(4320));
  EXPECT_EQ(text_of_file(declared_folder / "data.bin").size(), 16);
}

TEST_F(Export, RelocatesPointersInParamsAndTables) {
  const auto by_table = pointer_kernel<unsigned* const*, unsigned>("put_by_table");
  const auto by_numbers = pointer_kernel<const unsigned long long*, unsigned>("put_by_numbers");
  const auto address = [&](std::size_t index) { return reinterpret_cast<unsigned long long>(address_of(cell(index))); };
  const LaunchOptions declared{.other_uses = std::vector{writes(cell(0, 4))}};
  graph.launch(declared, by_table, {}, on_device<unsigned*>({nullptr, address_of(cell(0))}), 10);
  graph.launch(declared, by_numbers, {}, on_device<unsigned long long>({address(1)}), 11);
  graph.launch(declared, by_numbers, {}, Param<unsigned long long>{address(2)}, 12);
  const Buffer<unsigned*> copied = on_device<unsigned*>({nullptr, nullptr});
  graph.copy(on_device<unsigned*>({nullptr, address_of(cell(3))}), copied);
  graph.launch(declared, by_table, {}, copied, 13);
  EXPECT_THAT(Imported{export_of(graph)}.replayed_pinned(), ElementsAre(10, 11, 12, 13));
}

TEST_F(Export, FollowsPointersFromOneAllocationToTheNext) {
  const Buffer<Link> last = on_device<Link>({{nullptr, 1}});
  const Buffer<Link> middle = on_device<Link>({{address_of(last), 20}});
  graph.launch(pointer_kernel<const Link*, unsigned*>("sum_list"), {}, on_device<Link>({{address_of(middle), 300}}),
               cell(0));
  const std::filesystem::path folder = export_of(graph);
  upload<Link>(stream, {{nullptr, 0}}, last);
  stream.wait();
  EXPECT_THAT(Imported{folder}.replayed_pinned(), ElementsAre(321));
}

TEST_F(Export, NeedsTheBoundsOfWhatAHiddenPointerReaches) {
  const Device vague = device_with([](detail::DeviceState& state) {
    state.hip.hipMemGetAddressRange = [](auto...) { return driver::hipErrorNotFound; };
  });
  const Pinned<unsigned> values{vague, 3};
  std::ranges::fill(values, 7);
  const auto sum = Module::compile(vague, kPointers).kernel<Span, unsigned*>("sum_span");
  const Span span{'x', address_of(values) + 1, address_of(values) + 3};
  Graph hidden{vague};
  hidden.launch(sum, {}, span, values.subarray(0, 1));
  EXPECT_ERROR(unsupported, "list it in the kernel's other_uses", export_of(hidden));
  Graph declared{vague};
  declared.launch({.other_uses = std::vector{reads(values.subarray(1, 2))}}, sum, {}, span, values.subarray(0, 1));
  EXPECT_THAT(Imported{export_of(declared)}.replayed_pinned(), ElementsAre(21, 7, 7));
}

TEST_F(Export, HoldsAModulesVariables) {
  const Module variables = Module::compile(device, kVariables);
  const Pinned<unsigned> result{device, 1};
  result[0] = 0;
  upload<unsigned>(stream, {20}, variables.global("step"));
  upload<unsigned*>(stream, {address_of(result)}, variables.global("target"));
  graph.launch(variables.kernel<>("advance"), {});
  graph.instantiate().replay(stream).wait();
  ASSERT_EQ(result[0], 25 + 1000);
  Imported imported{export_of(graph)};
  for (int run = 0; run < 2; ++run) EXPECT_EQ(imported.replayed_pinned().at(0), 45 + 1001);
  EXPECT_EQ(imported.verdict().message, "not reproduced in 5 replays");
}

TEST_F(Export, LeavesTheAddressesOfConstantsToTheLoader) {
  const Module strings = Module::compile(device, R"(
    struct Name { unsigned bias; const char* text; };
    __device__ Name name = {0, "abc"};
    extern "C" __global__ void spell(unsigned* to) { *to = name.text[1] + name.bias; })");
  upload<unsigned>(stream, {100}, strings.global("name").slice(0, 4));
  graph.launch(strings.kernel<unsigned*>("spell"), {}, cell(0));
  Imported imported{export_of(graph)};
  EXPECT_THAT(imported.replayed_pinned(), ElementsAre('b' + 100));
  const auto name = std::ranges::find(imported.graph.buffers, "name", &exported::Buffer::symbol);
  ASSERT_EQ(name->ranges.size(), 1);
  EXPECT_EQ(name->ranges[0].value.bytes->size(), 8);
}

TEST_F(Export, RunsConditionals) {
  cells[0] = 3;
  cells[1] = 1;
  const auto adding = [&](std::size_t index) {
    Graph body{device};
    body.launch(mix, {}, cell(1), cell(index), 0);
    return body;
  };
  Graph pass{device};
  pass.launch(pointer_kernel<unsigned*>("count_down"), {}, cell(0));
  pass.run_if(cell(0), adding(2));
  pass.run_unless(cell(0), adding(3));
  graph.run_while(cell(0), 100, pass);
  graph.run_while(cell(1), 3, adding(4));
  graph.run_if(cell(0), adding(5));
  Imported imported{export_of(graph)};
  EXPECT_THAT(imported.replayed_pinned(), ElementsAre(0, 1, 32, 1, 993, 0));
  EXPECT_EQ(imported.verdict().status, Verdict::not_reproduced);
  graph.instantiate().replay(stream).wait();
  EXPECT_THAT(first_cells(6), ElementsAre(0, 1, 32, 1, 993, 0));
}

TEST_F(Export, EndsAGraphWhereRepriseDoes) {
  static const driver::Table real = detail::state_of(device).hip;
  static std::string calls;
  const Device counted = device_with([](detail::DeviceState& state) {
    state.hip.hipGraphLaunch = [](auto... all) { return calls += 'g', real.hipGraphLaunch(all...); };
    state.hip.hipModuleLaunchCooperativeKernel = [](auto... all) {
      return calls += 'c', real.hipModuleLaunchCooperativeKernel(all...);
    };
  });
  const bool cooperates = mix.max_cooperative_blocks(1) > 0;
  graph.launch(put, {}, cell(0), 1);
  graph.call([] { ADD_FAILURE() << "an export runs no host code"; });
  graph.record(Event{device});
  graph.launch(put, {}, cell(1), 2);
  if (cooperates) graph.launch({.cooperative = true}, mix, {}, cell(1), cell(0), 0);
  for (unsigned node = 0; node < 1025; ++node) graph.launch(put, {}, cell(2), node);
  calls.clear();
  EXPECT_THAT(Imported(export_of(graph), counted).replayed_pinned(), ElementsAre(cooperates ? 33 : 1, 2, 1024));
  EXPECT_EQ(calls, std::string{cooperates ? "ggcg" : "gg"} + (detail::state_of(device).is_amd() ? "g" : ""));
}

TEST_F(Export, NamesTheFirstByteThatDiffers) {
  graph.launch(put, {}, cell(2), 0x0500);
  graph.launch(put, {}, cell(3), 0x0700);
  const Verdict verdict = Imported{export_of(graph), with_fault(device, "B02")}.verdict();
  EXPECT_EQ(verdict.status, Verdict::reproduced);
  EXPECT_EQ(verdict.message, "replay 1: byte 9 of buffer 0 is 0x00, and plain launches give 0x05");
}

TEST_F(Export, DoesNotBlameAReplayForWhatPlainLaunchesDoToo) {
  static const driver::Table real = detail::state_of(device).hip;
  static unsigned launches = 0;
  // The first kernel's value changes, but only after three runs have agreed.
  const Device drifting = device_with([](detail::DeviceState& state) {
    state.hip.hipModuleLaunchKernel = [](driver::hipFunction_t function, unsigned gx, unsigned gy, unsigned gz,
                                         unsigned bx, unsigned by, unsigned bz, unsigned shared, driver::hipStream_t on,
                                         void** arguments, void** extra) {
      unsigned value = launches++ < 6 ? 1 : 2;
      void* changed[] = {arguments[0], &value};
      const bool drifts = *static_cast<unsigned*>(arguments[1]) == 77;
      return real.hipModuleLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, on, drifts ? changed : arguments,
                                        extra);
    };
  });
  const auto verdict = [&] {
    launches = 0;
    return Imported{export_of(graph), drifting}.verdict();
  };
  graph.launch(put, {}, cell(1), 77);
  EXPECT_EQ(verdict().status, Verdict::could_not_run);
  graph.launch(put, {}, cell(0), 5);
  const Verdict masked = verdict();
  EXPECT_EQ(masked.status, Verdict::not_reproduced);
  EXPECT_THAT(masked.message,
              HasSubstr("left out 1 of 2 ranges that differ between plain launches, the first from byte 4"));
}

TEST_F(Export, SaysIfTheGraphChangesNothing) {
  graph.launch(put, {}, cell(0), 0);
  EXPECT_THAT(Imported{export_of(graph)}.verdict().message, HasSubstr("the graph changes no memory"));
}

TEST_F(Export, RefusesWorkWithoutCode) {
  EXPECT_ERROR(invalid_argument, "no kernel", export_of(graph));
  EXPECT_ERROR(invalid_argument, "no kernel", export_of(graph.instantiate()));
  graph.launch(nothing, {});
  graph.launch(Kernel<>{native::adopt_function(device, native::handle(nothing))}, {});
  EXPECT_ERROR(unsupported, "node 1 cannot be exported: it is an adopted kernel", export_of(graph));
  Graph captured{device};
  captured.capture([&](const Stream& on) { put_natively(on, cell(0), 1); });
  EXPECT_ERROR(unsupported, "node 0 cannot be exported: it is captured work", export_of(captured));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST(Variables, OfPtxAreListed) {
  constexpr std::string_view kPtx = R"(.version 8.0
.target sm_80
.visible .global .align 4 .u32 count = 5;
.const .align 8 .b8 table[16];
.global .attribute(.managed) .align 4 .u32 shared;
.global .align 1 .b8 $str[2] = {97, 0};
.visible .entry read(.param .u64 .ptr .global .align 4 to) { ld.global.u32 %r1, [count]; }
)";
  EXPECT_THAT(variables_of(std::as_bytes(std::span{kPtx})), ElementsAre("count", "table", "shared"));
  EXPECT_THAT(variables_of(compile_code_object(target(), kKernels)), IsEmpty());
}

}  // namespace
}  // namespace reprise::test
