#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <functional>
#include <map>

#include "tests/embedding/work.hpp"
#include "tests/support/errors.hpp"

namespace reprise::test {
namespace {

/// How a child ends: 0 if `work` gives true. One that hangs is ended by an alarm.
int status_of_child(const std::function<bool()>& work) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(20);
    // Not exit: LeakSanitizer would look for the parent's threads.
    ::_exit(work() ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

/// One of each object, all of which have run.
struct Used {
  explicit Used(const Device& opened) : device{opened} {
    expect_spreading(session, 8);
    plan.add_to(graph);
    executable.emplace(graph.instantiate());
    executable->replay(stream).wait();
    plan.replay(stream).wait();
    stream.record(event);
  }

  Device device;
  Model model = Model::from_bytes(device, spreading().model());
  Session session{model};
  Stream stream{device};
  Event event{device};
  Memory memory = Memory::device(device, 4);
  Module module = Module::compile(device, "__device__ int count; extern \"C\" __global__ void add() { ++count; }");
  Plan plan = session.prepare({{"x", {8}}});
  Graph graph{device};
  std::optional<Executable> executable;
};

TEST(Fork, AChildDestroysItsParentsObjectsWithoutTheDriver) {
  std::optional<Used> used{watched::device()};
  const watched::Fault next_call{0, driver::hipErrorInvalidValue};
  EXPECT_EQ(status_of_child([&] {
              used.reset();
              return next_call.struck().empty();
            }),
            0);
}

TEST(Fork, AChildIsRefusedAndItsParentGoesOn) {
  Used used{Device::best()};
  std::array<std::byte, 4> bytes{};
  const std::map<std::string, std::function<void()>> uses{
      {"run",
       [&] {
         used.session.run({{"x", tensor_of(ramp(8))}});
       }},
      {"run of a new shape",
       [&] {
         used.session.run({{"x", tensor_of(ramp(9))}});
       }},
      {"prepare",
       [&] {
         used.session.prepare({{"x", {8}}});
       }},
      {"tune",
       [&] {
         used.session.tune({{"x", tensor_of(ramp(8))}});
       }},
      {"session", [&] { const Session other{used.model}; }},
      {"model", [&] { Model::from_bytes(used.device, spreading().model()); }},
      {"plan's input", [&] { used.plan.input<float>("x"); }},
      {"plan's replay", [&] { used.plan.replay(used.stream); }},
      {"plan's check", [&] { used.plan.check(); }},
      {"replay", [&] { used.executable->replay(used.stream); }},
      {"launch", [&] { used.executable->launch(used.stream); }},
      {"instantiate", [&] { used.graph.instantiate(); }},
      {"stream's wait", [&] { used.stream.wait(); }},
      {"event's wait", [&] { used.event.wait(); }},
      {"download", [&] { used.stream.download(used.memory, bytes); }},
      {"memory", [&] { Memory::pinned(used.device, 4); }},
      {"function", [&] { used.module.function("add"); }},
      {"compile", [&] { Module::compile(used.device, kAffine); }},
      {"device", [] { Device::best(); }}};
  for (const auto& use : uses) {
    const auto is_refused = [&]() -> bool { return testing::throws(ErrorCode::no_device, "fork", use.second); };
    EXPECT_EQ(status_of_child(is_refused), 0) << use.first;
  }
  expect_spreading(used.session, 8, 1);
  expect_spreading(used.session, 9);
}

}  // namespace
}  // namespace reprise::test
