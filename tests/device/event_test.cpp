#include <array>
#include <functional>

#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
constexpr std::array kWaits{Wait::spin, Wait::block};

TEST(Wait, TimesOutNoSoonerThanAskedAndLeavesTheWorkRunning) {
  const Stream stream{test::device()};
  const Event event{test::device()};
  EXPECT_TRUE(event.wait_for(0s)) << "it was never recorded";
  EXPECT_TRUE(stream.wait_for(0s));
  test::Gate gate{stream};
  stream.record(event);
  for (const Wait how : kWaits) {
    const auto start = std::chrono::steady_clock::now();
    EXPECT_FALSE(stream.wait_for(5ms, how));
    EXPECT_FALSE(event.wait_for(5ms, how));
    EXPECT_FALSE(Completion{stream}.wait_for(5ms, how));
    EXPECT_GE(std::chrono::steady_clock::now() - start, 15ms);
    EXPECT_FALSE(stream.wait_for(std::chrono::nanoseconds::min(), how));
  }
  gate.open();
  EXPECT_TRUE(event.wait_for(std::chrono::nanoseconds::max()));
  EXPECT_TRUE(stream.wait_for(1min, Wait::spin));
}

TEST(Wait, EveryKindReturnsOnlyAfterTheWork) {
  const Stream stream{test::device()};
  const Event event{test::device()};
  std::vector<std::future<void>> waits;
  test::Gate gate{stream};
  stream.record(event);
  for (const Wait how : kWaits) {
    waits.push_back(std::async(std::launch::async, [&, how] { Completion{stream}.wait(how); }));
    waits.push_back(std::async(std::launch::async, [&, how] { event.wait(how); }));
  }
  for (const auto& wait : waits) EXPECT_EQ(wait.wait_for(10ms), std::future_status::timeout);
  gate.open();
  for (auto& wait : waits) wait.get();
}

TEST(Wait, BlockingSleepsInTheDriverOrBetweenQuestions) {
  static std::atomic<int> questions;
  static unsigned flags;
  const Stream stream{test::device_with([](detail::DeviceState& state) {
    state.hip.hipStreamQuery = [](driver::hipStream_t) { return ++questions, driver::hipErrorNotReady; };
    state.hip.hipEventCreateWithFlags = [](driver::hipEvent_t* event, unsigned given) {
      return detail::state_of(test::device()).hip.hipEventCreateWithFlags(event, flags = given);
    };
  })};
  questions = 0;
  stream.wait(Wait::block);
  EXPECT_EQ(questions, 1);
  EXPECT_NE(flags & driver::kEventBlockingSync, 0);
  EXPECT_FALSE(stream.wait_for(20ms, Wait::block));
  EXPECT_LT(questions, 100);
}

TEST(Wait, EveryKindReportsAFailure) {
  const Stream broken{test::device_with([](detail::DeviceState& state) {
    state.hip.hipStreamQuery = [](driver::hipStream_t) { return driver::hipErrorLaunchFailure; };
  })};
  for (const Wait how : kWaits) {
    EXPECT_ERROR(driver, "hipStreamQuery failed", broken.wait(how));
    EXPECT_ERROR(driver, "hipStreamQuery failed", static_cast<void>(broken.wait_for(1s, how)));
  }
}

TEST(Wait, EveryKindReportsTheFirstErrorOfACallbackOnce) {
  const Stream stream{test::device()};
  const Buffer<int> buffer{test::device(), 1};
  const std::vector<std::function<void()>> waits{[&] { stream.wait(); }, [&] { stream.wait(Wait::spin); },
                                                 [&] { stream.wait(Wait::block); },
                                                 [&] { test::download(stream, buffer); }};
  for (const auto& wait : waits) {
    for (const char* words : {"first", "second"}) {
      detail::Internal::state(stream)->fail_later(std::make_exception_ptr(Error{ErrorCode::io, words}));
    }
    EXPECT_ERROR(io, "first", wait());
    EXPECT_NO_THROW(wait());
  }
}

/// Two devices of one provider, which every machine has.
std::pair<Device, Device> two_devices() { return {Device::open("cpu"), Device::open("cpu:gfx1030")}; }

TEST(Event, HoldsBackAStreamThatFollowsItAlsoOnAnotherDevice) {
  for (const auto& [one, other] : {std::pair{test::device(), test::device()}, two_devices()}) {
    const Stream leader{one};
    const Stream follower{other};
    const Event event{one};
    const Buffer<int> buffer{other, 1};
    test::upload(follower, std::vector{1}, buffer);
    test::Gate gate{leader};
    leader.record(event);
    follower.follow(event);
    test::upload(follower, std::vector{2}, buffer);
    EXPECT_FALSE(follower.wait_for(20ms));
    gate.open();
    EXPECT_EQ(test::download(follower, buffer), std::vector{2});
    EXPECT_TRUE(event.wait_for(0s));
  }
}

TEST(Event, DoesNotWaitForWorkQueuedAfterItsRecord) {
  const Stream stream{test::device()};
  const Event event{test::device()};
  stream.record(event);
  const test::Gate gate{stream};
  event.wait();
  EXPECT_FALSE(stream.wait_for(0s));
}

TEST(Event, IsRecordedOnlyOnItsOwnDevice) {
  EXPECT_ERROR(invalid_argument, "an event of " + test::other_device().info().spec + " cannot be used on",
               Stream{test::device()}.record(Event{test::other_device()}));
}

}  // namespace
}  // namespace reprise
