// Reprise on the real HIP runtime, with nothing injected, doing what makes each of that runtime's faults show.
// tests/python/emulator checks that every repro that fails there is in the name of one of these tests.

#include <array>

#include "graph/graph_cache.hpp"
#include "module/compile.hpp"
#include "tests/graph/fixture.hpp"
#include "tests/module/packing.hpp"

namespace reprise {
namespace {

struct Large {
  std::array<unsigned, 256> values;
};

class RealFaults : public test::GraphFixture {
 protected:
  ~RealFaults() override { clear_graph_cache(); }

  std::size_t free_bytes() const {
    std::size_t available = 0;
    std::size_t total = 0;
    REPRISE_HIP(detail::state_of(device), hipMemGetInfo, &available, &total);
    return available;
  }

  /// A chain of kernels with large arguments, each of which an update makes HIP store again.
  Executable chain_of(std::size_t count) {
    const Kernel<unsigned*, Large> put_last{Module::compile(device, R"(
struct Large { unsigned values[256]; };
extern "C" __global__ void put_last(unsigned* to, Large large) { *to = large.values[255]; })")
                                                .function("put_last")};
    for (std::size_t index = 0; index < count; ++index) graph.launch(put_last, {}, cell(index), Large{});
    return graph.instantiate();
  }

  void update_and_replay(Executable& executable, std::size_t count, unsigned value) {
    Large large{};
    large.values.back() = value;
    for (std::size_t index = 0; index < count; ++index) executable.set_argument({index}, 1, large);
    executable.replay(stream).wait();
  }

  /// Returns false if this runtime's captures lose kernels, and Reprise has refused before calling `work`.
  template <class Work>
  bool capture_unless_refused(const Work& work) {
    try {
      graph.capture(work);
      return true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      EXPECT_EQ(device.info().driver_version.substr(0, 7), "HIP 5.2");
      return false;
    }
  }
};

TEST_F(RealFaults, B01bAKernelWithoutArgumentsRuns) {
  const Module counter = Module::compile(device, test::kCounter);
  graph.launch(counter.kernel<>("tick"), {});
  graph.copy(counter.global("count"), cell(0));
  Executable executable = graph.instantiate();
  for (int replay = 0; replay < 3; ++replay) executable.replay(stream).wait();
  EXPECT_EQ(cells[0], 3);
}

TEST_F(RealFaults, B01cB01dACaptureIsRecordedOrRefusedAndNeverRunsEarly) {
  const bool is_recorded = capture_unless_refused([&](const Stream& on) { put_natively(on, cell(0), 7); });
  graph.launch(put, {}, cell(1), 8);
  Executable executable = graph.instantiate();
  stream.wait();
  EXPECT_EQ(cells[0], 0);
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(2), (std::vector{is_recorded ? 7U : 0U, 8U}));
}

TEST_F(RealFaults, B05B06UpdatesAreRightAndTakeBoundedMemory) {
  Executable executable = chain_of(32);
  const std::size_t before = free_bytes();
  for (unsigned round = 1; round <= 1200; ++round) {
    update_and_replay(executable, 32, round);
    ASSERT_EQ(first_cells(32), std::vector(32, round));
    ASSERT_GT(free_bytes() + (32 << 20), before) << "in round " << round;
  }
}

TEST_F(RealFaults, B07WithMemoryFullAnUpdateIsRightOrThrows) {
  constexpr std::size_t kNodes = 512;
  Executable executable = chain_of(kNodes);
  executable.replay(stream).wait();
  const auto& hip = detail::state_of(device).hip;
  std::vector<void*> blocks;
  for (std::size_t bytes = std::size_t{1} << 30; bytes >= 1 << 12; bytes /= 2) {
    for (void* block = nullptr; hip.hipMalloc(&block, bytes) == driver::hipSuccess;) blocks.push_back(block);
  }
  for (unsigned round = 1; round <= 20; ++round) {
    try {
      update_and_replay(executable, kNodes, round);
      EXPECT_EQ(std::count(&cells[0], &cells[kNodes], round), kNodes) << "in round " << round;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::out_of_memory) << error.what();
    }
  }
  for (void* block : blocks) hip.hipFree(block);
  update_and_replay(executable, kNodes, 99);
  EXPECT_EQ(first_cells(kNodes), std::vector(kNodes, 99U));
}

TEST_F(RealFaults, B08AFillMovesToOtherMemory) {
  // The second executable takes the first's driver graph from the cache, and updates it.
  for (const unsigned byte : {1, 2}) {
    const Buffer<unsigned> buffer{device, std::size_t{64} * byte};
    Graph filling{device};
    filling.fill(buffer, static_cast<std::byte>(byte));
    filling.instantiate().replay(stream).wait();
    EXPECT_EQ(test::download(stream, buffer), std::vector(buffer.size(), byte * 0x01010101));
  }
}

TEST_F(RealFaults, B12ACallbackSeesWhatKernelsWrote) {
  const Buffer<unsigned> between{device, 1};
  graph.copy(cell(2), between);
  graph.copy(between, cell(0));
  graph.call([&] { cells[1] = cells[0]; });
  Executable executable = graph.instantiate();
  for (unsigned round = 1; round <= 200; ++round) {
    cells[2] = round;
    executable.replay(stream).wait();
    ASSERT_EQ(cells[1], round);
  }
}

TEST_F(RealFaults, B17AChainOf100000NodesRuns) {
  unsigned expected = 0;
  for (unsigned step = 0; step < 100'000; ++step) {
    graph.launch(mix, {}, cell(1), cell(0), step);
    expected = expected * 31 + step;
  }
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], expected);
}

TEST_F(RealFaults, B18ASpoiltCaptureDoesNotReachTheNext) {
  try {
    capture_unless_refused([&](const Stream&) {
      void* forbidden = nullptr;
      detail::state_of(device).hip.hipHostMalloc(&forbidden, 4096, 0);
    });
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::driver);
  }
  const bool is_recorded = capture_unless_refused([&](const Stream& on) { put_natively(on, cell(0), 7); });
  graph.launch(put, {}, cell(1), 8);
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(first_cells(2), (std::vector{is_recorded ? 7U : 0U, 8U}));
}

TEST_F(RealFaults, B22ABundleWithAVersion1HeaderLoads) {
  const std::vector<std::byte> code = compile_code_object(test::target(), test::kKernels);
  const std::string text{reinterpret_cast<const char*>(code.data()), code.size()};
  const std::string bundle = test::compressed(test::bundle_of({{test::target(), text}}), 1, 1);
  graph.launch(Module::load(device, std::as_bytes(std::span{bundle})).kernel<unsigned*, unsigned>("put"), {}, cell(0),
               7);
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[0], 7);
}

TEST_F(RealFaults, B23AGridThatWouldWrapIsRefused) {
  const Node node = graph.launch(nothing, {});
  Executable executable = graph.instantiate();
  EXPECT_ERROR(invalid_argument, "2^32", executable.set_geometry(node, {(1 << 24) + 4, 256}));
}

}  // namespace
}  // namespace reprise
