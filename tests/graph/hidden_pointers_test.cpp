// Pointers that reach a kernel other than as its memory arguments.

#include <cstdint>

#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

constexpr const char* kSource = R"(
struct Field { unsigned* at; int count; };
struct __attribute__((packed)) Packed { char tag; unsigned* at; };
struct Small { short a, b; };
extern "C" __global__ void by_struct(Field from, unsigned* to) { *to = *from.at; }
extern "C" __global__ void by_packed(Packed from, unsigned* to) { *to = *from.at; }
extern "C" __global__ void by_integer(unsigned long long from, unsigned* to) { *to = *(unsigned*)from; }
extern "C" __global__ void by_table(unsigned* const* from, unsigned* to) { *to = **from; }
extern "C" __global__ void by_fields(const Field* from, unsigned* to) { *to = *from->at; }
extern "C" __global__ void by_void(const void* from, unsigned* to) { *to = **(unsigned* const*)from; }
extern "C" __global__ void numbers(unsigned* to, Small s, double d, unsigned long long n) { *to = s.a + d + n; }
)";

struct Field {
  unsigned* at;
  int count;
};
struct __attribute__((packed)) Packed {
  char tag;
  unsigned* at;
};
struct Small {
  short a, b;
};

class HiddenPointers : public test::GraphFixture {
 protected:
  unsigned* address(std::size_t index) const { return static_cast<unsigned*>(cell(index).device_address()); }

  template <class T>
  Pinned<T> holding(const T& value) const {
    Pinned<T> memory{device, 1};
    memory[0] = value;
    return memory;
  }

  /// `add` adds a kernel that copies cell 0 to cell 1, and hides that it reads cell 0.
  template <class Add>
  void expect_ordered(const Add& add) {
    graph = Graph{device};
    graph.launch(put, {}, cell(0), 7);
    EXPECT_WAITS(add(), 0);
    EXPECT_WAITS(graph.launch(put, {}, cell(0), 8), 1);
    std::ranges::fill(cells, 0);
    graph.instantiate().replay(stream).wait();
    EXPECT_EQ(first_cells(2), (std::vector{8U, 7U}));
  }

  const Module hiding = Module::compile(device, kSource);
  const Kernel<Field, unsigned*> by_struct{hiding.function("by_struct")};
  const Kernel<Packed, unsigned*> by_packed{hiding.function("by_packed")};
  const Kernel<std::uintptr_t, unsigned*> by_integer{hiding.function("by_integer")};
  const Kernel<unsigned* const*, unsigned*> by_table{hiding.function("by_table")};
  const Kernel<const Field*, unsigned*> by_fields{hiding.function("by_fields")};
  const Field field{address(0), 1};
};

TEST_F(HiddenPointers, InValuesKeepProgramOrder) {
  expect_ordered([&] { return graph.launch(by_struct, {}, field, cell(1)); });
  expect_ordered([&] { return graph.launch(by_packed, {}, Packed{0, address(0)}, cell(1)); });
  expect_ordered([&] { return graph.launch(by_integer, {}, reinterpret_cast<std::uintptr_t>(address(0)), cell(1)); });
  expect_ordered([&] {
    const std::array<Argument, 2> arguments{ByValue{by_value(field).bytes}, writes(cell(1))};
    return graph.launch_untyped(hiding.function("by_struct"), {}, arguments);
  });
}

TEST_F(HiddenPointers, InMemoryAndParamsKeepProgramOrder) {
  const Pinned<unsigned*> table = holding(address(0));
  expect_ordered([&] { return graph.launch(by_table, {}, table, cell(1)); });
  expect_ordered([&] { return graph.launch(by_fields, {}, holding(field), cell(1)); });
  expect_ordered([&] { return graph.launch(by_fields, {}, Param{field}, cell(1)); });
  expect_ordered([&] { return graph.launch(hiding.kernel<const void*, unsigned*>("by_void"), {}, table, cell(1)); });
  expect_ordered([&] {
    const std::array<Argument, 2> arguments{reads(Memory{table}), writes(cell(1))};
    return graph.launch_untyped(hiding.function("by_table"), {}, arguments);
  });
}

TEST_F(HiddenPointers, InAModulesVariableKeepProgramOrder) {
  const Module with_variable = Module::compile(
      device, R"(__device__ unsigned* from; extern "C" __global__ void k(unsigned* to) { *to = *from; })");
  test::upload(stream, std::vector{address(0)}, with_variable.global("from"));
  expect_ordered([&] { return graph.launch(with_variable.kernel<unsigned*>("k"), {}, cell(1)); });
}

TEST_F(HiddenPointers, NumbersAndDeclaredUsesGetNoMoreEdges) {
  graph.launch(put, {}, cell(0), 1);
  graph.launch(put, {}, cell(1), 1);
  const auto numbers = hiding.kernel<unsigned*, Small, double, std::uint64_t>("numbers");
  EXPECT_WAITS(graph.launch(numbers, {}, cell(2), Small{}, 0.5, 0x9e37'79b9'7f4a'7c15U));
  EXPECT_WAITS(graph.launch({.other_uses = {{reads(cell(0))}}}, by_struct, {}, field, cell(3)), 0);
}

TEST_F(HiddenPointers, ANewValueOverridesWhatTheNodeDeclared) {
  const LaunchOptions declared{.other_uses = {{reads(cell(9))}}};
  const auto expect_new_edge = [&](const auto& kernel, const auto& before, const auto& after) {
    graph = Graph{device};
    graph.launch(put, {}, cell(0), 7);
    const Node node = graph.launch(declared, kernel, {}, before, cell(1));
    graph.launch(put, {}, cell(0), 8);
    Executable executable = graph.instantiate();
    executable.set_argument(node, 0, after);
    std::ranges::fill(cells, 0);
    executable.replay(stream).wait();
    EXPECT_EQ(first_cells(2), (std::vector{8U, 7U}));
  };
  expect_new_edge(by_struct, Field{address(9), 1}, field);
  expect_new_edge(by_integer, reinterpret_cast<std::uintptr_t>(address(9)),
                  reinterpret_cast<std::uintptr_t>(address(0)));
  expect_new_edge(by_table, holding(address(9)), holding(address(0)));
}

TEST_F(HiddenPointers, RebindRefusesWhatOneMayReach) {
  const Buffer<unsigned> other{device, 1};
  const Buffer<unsigned> spare{device, 1};
  const auto executable_with = [&](const auto& kernel, const auto& hider) {
    graph = Graph{device};
    graph.launch(put, {}, cell(5), 7);
    graph.launch(kernel, {}, hider, other);
    return graph.instantiate();
  };
  const auto expect_refused = [&](const auto& kernel, const auto& hider) {
    EXPECT_ERROR(invalid_argument, "node 1", executable_with(kernel, hider).rebind(cell(5), spare));
  };
  expect_refused(by_struct, Field{address(5), 1});
  expect_refused(by_struct, Field{address(0), 6});
  expect_refused(by_packed, Packed{0, address(5)});
  expect_refused(by_integer, reinterpret_cast<std::uintptr_t>(address(5)));
  expect_refused(by_fields, Param{Field{address(5), 1}});
  expect_refused(by_table, holding(address(5)));
  expect_refused(hiding.kernel<const void*, unsigned*>("by_void"), address(5));

  Executable executable = executable_with(by_struct, Field{address(5), 1});
  executable.rebind(other, spare);
  executable.replay(stream);
  EXPECT_EQ(test::download(stream, spare), std::vector{7U});
}

}  // namespace
}  // namespace reprise
