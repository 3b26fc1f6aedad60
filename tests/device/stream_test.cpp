#include <array>
#include <numeric>

#include "reprise/graph.hpp"
#include "tests/driver/faults.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

constexpr std::size_t kSlot = detail::Staging::kSlotBytes;

std::vector<unsigned char> pattern(std::size_t size, unsigned seed) {
  std::vector<unsigned char> bytes(size);
  unsigned char* const first = bytes.data();
  for (std::size_t at = 0; at < size; ++at) first[at] = (at * 2654435761U >> 13) + seed;
  return bytes;
}

TEST(Stream, RoundTripsEverySizeAroundTheRing) {
  const Stream stream{test::device()};
  for (const std::size_t size : {0UL, 1UL, 16383UL, 16385UL, kSlot - 1, kSlot, kSlot + 1, 9 * kSlot + 7}) {
    const Buffer<unsigned char> buffer{test::device(), size};
    const auto bytes = pattern(size, size);
    test::upload(stream, bytes, buffer);
    EXPECT_TRUE(test::download(stream, buffer) == bytes) << size << " bytes";
  }
}

TEST(Stream, ALargeDownloadToAnOddAddressTouchesNothingElse) {
  const Stream stream{test::device()};
  auto expected = pattern(kSlot + 5, 1);
  const Buffer<unsigned char> buffer{test::device(), expected.size()};
  test::upload(stream, expected, buffer);
  std::vector<unsigned char> arrived(expected.size() + 4);
  stream.download(buffer, std::as_writable_bytes(std::span{arrived}.subspan(3, expected.size())));
  expected.insert(expected.begin(), 3, 0);
  expected.push_back(0);
  EXPECT_TRUE(arrived == expected);
}

TEST(Stream, AnUploadNeitherBlocksNorOvertakesAndFreesItsSourceAtOnce) {
  const Stream stream{test::device()};
  const Stream onlooker{test::device()};
  const Buffer<int> buffer{test::device(), 100};
  test::upload(stream, std::vector<int>(100, -1), buffer);
  stream.wait();
  test::download(onlooker, buffer);  // its staging is allocated before the gate shuts

  test::Gate gate{stream};
  for (int value = 0; value < 100; ++value) test::upload(stream, std::vector{value}, buffer.subarray(value, 1));
  EXPECT_EQ(test::download(onlooker, buffer), std::vector<int>(100, -1));
  gate.open();
  std::vector<int> expected(100);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(test::download(stream, buffer), expected);
}

/// What a kernel that was pending during a small upload read, and what the memory held after both.
struct Outcome {
  int read;
  int held;
};

constexpr int kOld = 1;
constexpr int kWritten = 2;
constexpr int kUploaded = 3;

Outcome upload_behind_a_pending_kernel(const Device& device, std::size_t count) {
  const auto exchange = Module::compile(device, R"(
extern "C" __global__ void exchange(int* cell, int* read, int value) {
  *read = *cell;
  *cell = value;
})")
                            .kernel<int*, int*, int>("exchange");
  const Stream stream{device};
  const Buffer<int> buffer{device, count};
  const Pinned<int> read{device, 1};
  Graph graph{device};
  graph.launch(exchange, {1, 1}, buffer, read, kWritten);
  Executable executable = graph.instantiate();
  test::upload(stream, std::vector(count, kOld), buffer);
  stream.wait();

  test::Gate gate{stream};
  executable.replay(stream);
  test::upload(stream, std::vector(count, kUploaded), buffer);
  gate.open();
  stream.wait();
  return {read[0], test::download(stream, buffer)[0]};
}

// AMD's runtime changes from a copy kernel to a DMA engine at 16 KiB.
constexpr std::array<std::size_t, 3> kSmallCounts{1, 4095, 4097};

TEST(Stream, ASmallUploadNeitherOvertakesNorIsOverwrittenByAPendingKernel) {
  for (const std::size_t count : kSmallCounts) {
    const Outcome outcome = upload_behind_a_pending_kernel(test::device(), count);
    EXPECT_EQ(outcome.read, kOld) << "the upload overtook the kernel";
    EXPECT_EQ(outcome.held, kUploaded) << "the kernel overwrote the upload";
  }
}

TEST(Stream, ABlockingNullStreamCopyWouldDoBoth) {
  const Device faulty = test::with_fault(test::device(), "small-copy");
  for (const std::size_t count : kSmallCounts) {
    const Outcome outcome = upload_behind_a_pending_kernel(faulty, count);
    EXPECT_EQ(outcome.read, kUploaded);
    EXPECT_EQ(outcome.held, kWritten);
  }
}

// B13 lets a copy slip behind the next graph launch, and B14 breaks copies of pageable memory.
TEST(Stream, StagingWorksRoundTheDriversCopyFaults) {
  for (const char* fault : {"B13", "B14"}) {
    const Device faulty = test::with_fault(test::device(), fault);
    const Stream stream{faulty};
    const Buffer<unsigned char> in{faulty, kSlot + 1};
    const Buffer<unsigned char> out{faulty, in.size()};
    Graph graph{faulty};
    graph.copy(in, out);
    Executable executable = graph.instantiate();
    for (unsigned seed = 0; seed < 2; ++seed) {
      const auto bytes = pattern(in.size(), seed);
      test::upload(stream, bytes, in);
      executable.replay(stream);
      EXPECT_TRUE(test::download(stream, out) == bytes) << fault;
    }
  }
}

TEST(Stream, AFullRingWaitsRatherThanOverwrites) {
  const Stream stream{test::device()};
  const auto bytes = pattern(6 * kSlot, 1);
  const Buffer<unsigned char> buffer{test::device(), bytes.size()};
  test::Gate gate{stream};
  auto uploaded = std::async(std::launch::async, [&] { test::upload(stream, bytes, buffer); });
  EXPECT_EQ(uploaded.wait_for(std::chrono::milliseconds{100}), std::future_status::timeout);
  gate.open();
  uploaded.get();
  EXPECT_TRUE(test::download(stream, buffer) == bytes);
}

TEST(Stream, ServesSeveralThreads) {
  const Stream stream{test::device()};
  std::vector<std::future<bool>> results;
  for (unsigned seed = 0; seed < 4; ++seed) {
    results.push_back(std::async(std::launch::async, [&stream, seed] {
      const auto bytes = pattern(kSlot + 1000 * seed, seed);
      const Buffer<unsigned char> buffer{test::device(), bytes.size()};
      test::upload(stream, bytes, buffer);
      return test::download(stream, buffer) == bytes;
    }));
  }
  for (auto& result : results) EXPECT_TRUE(result.get());
}

TEST(Stream, SeveralStreamsShareTheCopyingThreads) {
  std::vector<std::future<bool>> results;
  for (unsigned seed = 0; seed < 3; ++seed) {
    results.push_back(std::async(std::launch::async, [seed] {
      const Stream stream{test::device()};
      const auto bytes = pattern(2 * kSlot + seed, seed);
      const Buffer<unsigned char> buffer{test::device(), bytes.size()};
      test::upload(stream, bytes, buffer);
      return test::download(stream, buffer) == bytes;
    }));
  }
  for (auto& result : results) EXPECT_TRUE(result.get());
}

TEST(Stream, TheLastHandleWaitsForTheWork) {
  const Pinned<unsigned char> pinned{test::device(), 3 * kSlot};
  const auto bytes = pattern(pinned.size(), 2);
  test::upload(Stream{test::device()}, bytes, pinned);
  EXPECT_TRUE(std::equal(bytes.data(), bytes.data() + bytes.size(), pinned.data()));
}

TEST(Stream, RefusesAWrongSizeOrDevice) {
  const Stream stream{test::device()};
  const std::vector<int> two(2);
  EXPECT_ERROR(invalid_argument, "8 bytes on the host and 4",
               test::upload(stream, two, Buffer<int>{test::device(), 1}));
  EXPECT_ERROR(invalid_argument, "cannot be used on", test::upload(stream, two, Buffer<int>{test::other_device(), 2}));
}

TEST(Stream, AFailedWaitNamesTheCall) {
  const Stream stream{test::device_with([](detail::DeviceState& state) {
    state.hip.hipStreamSynchronize = [](driver::hipStream_t) { return driver::hipErrorLaunchFailure; };
  })};
  EXPECT_ERROR(driver, "hipStreamSynchronize failed on " + test::device().info().spec, stream.wait());
}

}  // namespace
}  // namespace reprise
