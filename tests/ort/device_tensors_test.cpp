#include <array>
#include <numeric>

#include "ort/plugin.hpp"
#include "support/onnx_writer.hpp"

namespace reprise::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Floats = std::vector<float>;
using Extents = std::vector<std::int64_t>;

class DeviceTensors : public Plugin {
 protected:
  /// y = -Reshape(x, shape)
  Ort::Session open_reshape(const std::unordered_map<std::string, std::string>& options = {}) {
    const auto value = [](const char* name, ONNXTensorElementDataType type, const Extents& shape) {
      const std::vector<std::string> symbols(shape.size(), name);
      return Ort::ValueInfo{
          name,
          Ort::TypeInfo::CreateTensorInfo(Ort::TensorTypeAndShapeInfo{type, shape, &symbols}.GetConst()).GetConst()};
    };
    std::vector<Ort::ValueInfo> inputs;
    std::vector<Ort::ValueInfo> outputs;
    inputs.push_back(value("x", ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {-1}));
    inputs.push_back(value("shape", ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, {2}));
    outputs.push_back(value("y", ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {-1, -1}));
    Ort::Graph graph;
    graph.SetInputs(inputs);
    graph.SetOutputs(outputs);
    Ort::Node reshape{"Reshape", "", "reshape", {"x", "shape"}, {"folded"}};
    Ort::Node negate{"Neg", "", "negate", {"folded"}, {"y"}};
    graph.AddNode(reshape);
    graph.AddNode(negate);
    Ort::Model model{{{"", 18}}};
    model.AddGraph(graph);
    Ort::SessionOptions settings;
    settings.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
    settings.AppendExecutionProvider_V2(env_, {device_of(kDeviceProvider)}, options);
    return {env_, model, settings};
  }

  Ort::ConstMemoryInfo on_device() const {
    return device_of(kDeviceProvider).GetMemoryInfo(OrtDeviceMemoryType_DEFAULT);
  }

  template <class T>
  Ort::Value allocate(const Extents& shape) {
    return Ort::Value::CreateTensor<T>(env_.GetSharedAllocator(on_device()), shape.data(), shape.size());
  }

  void copy(const OrtValue* from, OrtValue* to, OrtSyncStream* stream = nullptr) {
    Ort::ThrowOnError(Ort::GetApi().CopyTensors(env_, &from, &to, stream, 1));
  }

  template <class T>
  void upload(std::vector<T> values, Ort::Value& to, OrtSyncStream* stream = nullptr) {
    const Extents shape = to.GetTensorTypeAndShapeInfo().GetShape();
    copy(Ort::Value::CreateTensor(host_, values.data(), values.size(), shape.data(), shape.size()), to, stream);
  }

  Floats download(const Ort::Value& from) {
    const Extents shape = from.GetTensorTypeAndShapeInfo().GetShape();
    Floats values(from.GetTensorTypeAndShapeInfo().GetElementCount());
    copy(from, Ort::Value::CreateTensor(host_, values.data(), values.size(), shape.data(), shape.size()));
    return values;
  }

  void expect_reshapes(Ort::Session& session, const Ort::RunOptions& run, OrtSyncStream* stream) {
    Ort::Value x = allocate<float>({120});
    Ort::Value shape = allocate<std::int64_t>({2});
    Ort::IoBinding binding{session};
    binding.BindInput("x", x);
    binding.BindInput("shape", shape);
    // The same addresses hold other values each time.
    for (const std::int64_t rows : {2, 5, 2, 120, 5}) {
      Floats values(120);
      std::iota(values.begin(), values.end(), static_cast<float>(rows));
      upload(values, x, stream);
      upload(Extents{rows, -1}, shape, stream);
      binding.BindOutput("y", on_device());
      session.Run(run, binding);
      const std::vector<Ort::Value> results = binding.GetOutputValues();
      EXPECT_EQ(results.at(0).GetTensorMemoryInfo().GetDeviceType(), OrtMemoryInfoDeviceType_GPU);
      EXPECT_EQ(results[0].GetTensorTypeAndShapeInfo().GetShape(), (Extents{rows, 120 / rows}));
      for (float& value : values) value = -value;
      EXPECT_EQ(download(results[0]), values);
    }
  }
};

TEST_F(DeviceTensors, ACacheThatIsBoundToOneBufferIsUpdatedInPlace) {
  OnnxGraph graph;
  graph.input("past", ElementType::float32, {1, 100, 1}).input("row", ElementType::float32, {1, 1, 1});
  graph.input("at", ElementType::int64, {1}).node("TensorScatter", {"past", "row", "at"}, {"present"});
  const std::vector<std::byte> model = graph.output("present", ElementType::float32).model(24);
  Ort::SessionOptions settings;
  settings.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  settings.AppendExecutionProvider_V2(env_, {device_of(kDeviceProvider)},
                                      std::unordered_map<std::string, std::string>{});
  Ort::Session session{env_, model.data(), model.size(), settings};

  std::array caches{allocate<float>({1, 100, 1}), allocate<float>({1, 100, 1})};
  std::array expected{Floats(100, -1), Floats(100, -2)};
  for (const int i : {0, 1}) upload(expected[i], caches[i]);
  Ort::Value row = allocate<float>({1, 1, 1});
  Ort::Value at = allocate<std::int64_t>({1});
  const auto run = [&](int from, int to, std::int64_t position) {
    upload(Floats{static_cast<float>(position)}, row);
    upload(Extents{position}, at);
    Ort::IoBinding binding{session};
    binding.BindInput("past", caches[from]);
    binding.BindInput("row", row);
    binding.BindInput("at", at);
    binding.BindOutput("present", caches[to]);
    session.Run(Ort::RunOptions{}, binding);
    expected[to] = Floats{expected[from]};
    expected[to][position] = static_cast<float>(position);
  };
  for (const auto [from, to, position] : {std::array{0, 0, 7}, {1, 1, 8}, {0, 0, 99}, {0, 1, 3}, {1, 1, 4}}) {
    run(from, to, position);
    EXPECT_THAT([&] { run(0, 0, 100); }, ThrowsMessage<Ort::Exception>(HasSubstr("out of range")));
    for (const int i : {0, 1}) EXPECT_EQ(download(caches[i]), expected[i]);
  }
}

TEST_F(DeviceTensors, TheDefaultIsListedFirstAndHasNoDeviceMemory) {
  std::vector<std::string> names;
  for (const Ort::ConstEpDevice& device : env_.GetEpDevices()) {
    if (std::string_view{device.EpVendor()} == "Reprise") names.emplace_back(device.EpName());
  }
  EXPECT_THAT(names, ::testing::ElementsAre(kHostProvider, kDeviceProvider));
  EXPECT_EQ(Ort::GetApi().EpDevice_MemoryInfo(device_of(kHostProvider), OrtDeviceMemoryType_DEFAULT), nullptr);
}

TEST_F(DeviceTensors, BoundTensorsStayOnTheDevice) {
  Ort::Session session = open_reshape();
  expect_reshapes(session, {}, nullptr);
}

TEST_F(DeviceTensors, ABoundOutputIsWrittenInPlaceAndCanFeedTheNextRun) {
  Ort::Session session = open_reshape();
  Ort::Value x = allocate<float>({100});
  Ort::Value shape = allocate<std::int64_t>({2});
  Ort::Value y = allocate<float>({4, 25});
  upload(Floats(100, 3), x);
  upload(Extents{4, 25}, shape);
  Ort::IoBinding binding{session};
  binding.BindInput("x", x);
  binding.BindInput("shape", shape);
  binding.BindOutput("y", y);
  for (const float expected : {-3.0F, 3.0F, -3.0F}) {
    session.Run({}, binding);
    EXPECT_EQ(download(y), Floats(100, expected));
    copy(y, x);
  }
}

TEST_F(DeviceTensors, ARunTakesTheUsersStream) {
  Ort::SyncStream stream = device_of(kDeviceProvider).CreateSyncStream();
  Ort::RunOptions run;
  run.SetSyncStream(stream);
  Ort::Session session = open_reshape();
  expect_reshapes(session, run, stream);
}

TEST_F(DeviceTensors, ANativeStreamIsAdopted) {
  Ort::SyncStream owner = device_of(kDeviceProvider).CreateSyncStream();
  const std::string address = std::to_string(reinterpret_cast<std::uintptr_t>(owner.GetHandle()));
  Ort::KeyValuePairs options;
  options.Add("user_compute_stream", address.c_str());
  Ort::SyncStream adopted = device_of(kDeviceProvider).CreateSyncStream(options.GetConst());
  EXPECT_EQ(adopted.GetHandle(), owner.GetHandle());
  Ort::Session session = open_reshape({{"user_compute_stream", address}});
  expect_reshapes(session, {}, adopted);
}

TEST_F(DeviceTensors, ASessionOnAnotherDeviceIsRefused) {
  const Ort::Value first = allocate<float>({1});
  EXPECT_THAT(
      [&] {
        open_reshape({{"device", "cpu:gfx1030"}});
      },
      ThrowsMessage<Ort::Exception>(HasSubstr("cannot take them on cpu:gfx1030")));
}

}  // namespace
}  // namespace reprise::testing
