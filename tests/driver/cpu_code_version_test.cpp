// Compiled plans hold the cpu provider's code objects, so those of earlier versions must still run.

#include "core/file.hpp"
#include "driver/cpu/process.hpp"
#include "driver/cpu/work_folder.hpp"
#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

// Version 1's layouts, written out. What follows each is garbage, as it may be in a real code object.
constexpr std::string_view kVersionOne = R"(
struct Index { unsigned x, y, z; };
struct Context {
  Index thread, block, block_size, grid_size;
  unsigned lane;
  void* dynamic_shared;
  void* scheduler;
  void (*barrier)(void*);
  void (*wave_operation)(void*, const char* (*)(void* const*), void*);
};
struct Parameter { unsigned size; bool is_pointer; };
struct Kernel {
  void (*address)(int*);
  void (*run)(void* const*);
  const Parameter* parameters;
  unsigned parameter_count, max_threads;
  Kernel* next;
  long garbage = -1;
};
struct CodeObject {
  unsigned abi_version;
  const char* architecture;
  unsigned wave_size;
  Context* (*context)();
  Kernel* kernels;
  long garbage = -1;
};
static thread_local Context context;

static const char* count_lanes(void* const* lanes) {
  int count = 0;
  for (int i = 0; i < 64; ++i) count += lanes[i] != nullptr;
  for (int i = 0; i < 64; ++i) if (lanes[i]) *static_cast<int*>(lanes[i]) = count;
  return nullptr;
}
extern "C" void lanes(int* out) {
  int count = 0;
  context.barrier(context.scheduler);
  context.wave_operation(context.scheduler, count_lanes, &count);
  out[context.thread.x] = count;
}
static const Parameter parameters[] = {{8, true}};
static Kernel kernel{lanes, [](void* const* given) { lanes(*static_cast<int**>(given[0])); }, parameters, 1, 1024};
extern "C" { CodeObject __reprise_code_object{1, "gfx942", 64, [] { return &context; }, &kernel}; }
)";

TEST(CpuCodeObjects, VersionOneStillRuns) {
  const driver::cpu::WorkFolder folder;
  write_file(folder.file("old.cpp"), std::as_bytes(std::span{kVersionOne}));
  const auto built = driver::cpu::run_process(
      {"c++", "-std=c++17", "-shared", "-fPIC", "-Wl,-Bsymbolic", folder.file("old.cpp"), "-o", folder.file("old.so")});
  ASSERT_TRUE(built.succeeded) << built.output;

  const Device device = Device::open("cpu:gfx942");
  const Pinned<int> out{device, 70};
  Graph graph{device};
  graph.launch(Module::load(device, folder.file("old.so")).kernel<int*>("lanes"), {1, 70}, out);
  graph.instantiate().replay(Stream{device}).wait();
  EXPECT_EQ(out[0], 64);
  EXPECT_EQ(out[69], 6);
}

}  // namespace
}  // namespace reprise
