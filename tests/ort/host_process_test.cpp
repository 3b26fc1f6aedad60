// The oldest ONNX Runtime that the plugin supports. tests/python has more of these, on the newest.
#include <chrono>
#include <thread>

#include "ort/plugin.hpp"
#include "support/onnx_writer.hpp"

namespace reprise::testing {
namespace {

using Floats = std::vector<float>;

class HostProcess : public Plugin {
 protected:
  Ort::Session open_graph(const OnnxGraph& graph, std::string_view provider, Ort::SessionOptions settings = {},
                          const std::unordered_map<std::string, std::string>& options = {}) {
    settings.SetIntraOpNumThreads(1).AddConfigEntry("session.disable_cpu_ep_fallback", "1");
    settings.AppendExecutionProvider_V2(env_, {device_of(provider)}, options);
    const std::vector<std::byte> model = graph.model();
    return {env_, model.data(), model.size(), settings};
  }

  Ort::Value view(Floats& values) const {
    const std::int64_t size = std::ssize(values);
    return Ort::Value::CreateTensor(host_, values.data(), values.size(), &size, 1);
  }

  Floats run(Ort::Session& session, Floats x, const Ort::RunOptions& options = {}) const {
    const char* const input = "x";
    const char* const output = "y";
    const Ort::Value given = view(x);
    const std::vector<Ort::Value> results = session.Run(options, &input, &given, 1, &output, 1);
    const auto* first = results[0].GetTensorData<float>();
    return {first, first + x.size()};
  }
};

OnnxGraph scaling() {
  OnnxGraph graph;
  graph.input("x", ElementType::float32, {64}).initializer("w", tensor_of({64}, Floats(64, 2)));
  return graph.node("Mul", {"x", "w"}, {"y"}).output("y", ElementType::float32, {64});
}

TEST_F(HostProcess, AnAddedInitializerReplacesTheModels) {
  Floats weights(64, 4);
  const Ort::Value value = view(weights);
  for (const char* provider : {kHostProvider, kDeviceProvider}) {
    Ort::SessionOptions settings;
    settings.AddInitializer("w", value);
    Ort::Session session = open_graph(scaling(), provider, std::move(settings));
    EXPECT_EQ(run(session, Floats(64, 4)), Floats(64, 16)) << provider;
  }
}

TEST_F(HostProcess, AnInitializerThatIsAddedInDeviceMemoryIsRefused) {
  const Ort::ConstMemoryInfo memory = device_of(kDeviceProvider).GetMemoryInfo(OrtDeviceMemoryType_DEFAULT);
  const std::int64_t size = 64;
  Ort::Value owner = Ort::Value::CreateTensor<float>(env_.GetSharedAllocator(memory), &size, 1);
  const Ort::Value value = Ort::Value::CreateTensor(memory, owner.GetTensorMutableData<float>(), size, &size, 1);
  Ort::SessionOptions settings;
  settings.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL).AddInitializer("w", value);
  EXPECT_THAT([&] { open_graph(scaling(), kDeviceProvider, settings.Clone()); },
              ::testing::ThrowsMessage<Ort::Exception>(::testing::HasSubstr("'w' was added in device memory")));
}

TEST_F(HostProcess, TerminateEndsALoopThatWouldNot) {
  OnnxGraph body;
  body.field(2, "body").input("i", ElementType::int64, {}).input("go", ElementType::boolean, {});
  body.input("state", ElementType::float32, {1}).node("Abs", {"state"}, {"next"});
  body.node("Cast", {"next"}, {"is_set"}, {{"to", 9}}).node("Squeeze", {"is_set"}, {"goes_on"});
  body.output("goes_on", ElementType::boolean, {}).output("next", ElementType::float32, {1});
  OnnxGraph graph;
  graph.input("x", ElementType::float32, {1}).initializer("yes", tensor_of<bool>({}, {true}));
  graph.node("Loop", {"", "yes", "x"}, {"y"}, {{"body", body}}).output("y", ElementType::float32, {1});
  // A fast machine would reach the default limit before the flag is set.
  Ort::Session session = open_graph(graph, kHostProvider, {}, {{"limit_loop_iterations", std::to_string(1LL << 61)}});
  EXPECT_EQ(run(session, {0}), Floats{0});
  Ort::RunOptions options;
  options.SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  const std::jthread stopper{[&] {
    std::this_thread::sleep_for(std::chrono::milliseconds{500});
    options.SetTerminate();
  }};
  EXPECT_THAT([&] { run(session, {1}, options); },
              ::testing::ThrowsMessage<Ort::Exception>(::testing::HasSubstr("terminate flag")));
  EXPECT_EQ(run(session, {0}), Floats{0});
}

}  // namespace
}  // namespace reprise::testing
