#include "onnx/reader.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "support/errors.hpp"
#include "support/onnx_writer.hpp"

namespace reprise::testing {
namespace {

namespace fs = std::filesystem;
using enum ElementType;
using enum ErrorCode;

onnx::Model read(const OnnxGraph& graph) { return onnx::read_model_bytes(graph.model()); }

OnnxGraph relu() {
  return OnnxGraph{}.input("x", float32, {"batch", 3}).node("Relu", {"x"}, {"y"}).output("y", float32);
}

template <class T>
std::vector<T> values_of(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

TEST(Reader, ReadsDeclarations) {
  const onnx::Model model = read(relu());
  ASSERT_EQ(model.graph.inputs.size(), 1);
  EXPECT_EQ(model.graph.inputs[0].shape, (Shape{-1, 3}));
  EXPECT_EQ(model.graph.inputs[0].symbols[0], "batch");
  EXPECT_FALSE(model.graph.outputs.at(0).has_rank);
  EXPECT_EQ(model.opsets.at(""), 18);
}

TEST(Reader, AnInputWithAnInitializerIsAWeight) {
  const onnx::Model model = read(relu().initializer("x", tensor_of<float>({1, 3}, {1, 2, 3})));
  EXPECT_TRUE(model.graph.inputs.empty());
  EXPECT_EQ(values_of<float>(model.graph.initializers.at("x")), (std::vector<float>{1, 2, 3}));
}

TEST(Reader, ReadsEachKindOfAttribute) {
  const std::vector<OnnxAttribute> attributes{
      {"i", -7}, {"f", 0.5}, {"s", "text"}, {"list", Shape{1, -2}}, {"none", Shape{}}};
  const onnx::Attributes found = read(relu().node("ai.onnx:Any", {}, {"z"}, attributes)).graph.nodes.at(1).attributes;
  EXPECT_EQ(std::get<std::int64_t>(found.at("i")), -7);
  EXPECT_EQ(std::get<float>(found.at("f")), 0.5);
  EXPECT_EQ(std::get<std::string>(found.at("s")), "text");
  EXPECT_EQ(std::get<Shape>(found.at("list")), (Shape{1, -2}));
  EXPECT_EQ(std::get<Shape>(found.at("none")), Shape{});
}

TEST(Reader, ReadsTensorsStoredAsListsOfNumbers) {
  const auto listed = [](ElementType type, const std::vector<std::int32_t>& numbers) {
    std::string proto = tensor_header("w", type, {std::ssize(numbers)});
    protozero::pbf_writer{proto}.add_packed_int32(5, numbers.begin(), numbers.end());
    return read(relu().field(5, proto)).graph.initializers.at("w");
  };
  EXPECT_EQ(values_of<std::int8_t>(listed(int8, {-128, 127})), (std::vector<std::int8_t>{-128, 127}));
  EXPECT_EQ(values_of<bool>(listed(boolean, {0, 2})), (std::vector{false, true}));
  EXPECT_EQ(static_cast<float>(listed(float16, {0xc000}).values<Float16>()[0]), -2);
}

TEST(Reader, AlignsRawDataAtAnyOffset) {
  for (std::string name = "w"; name.size() <= 8; name += 'w') {
    const Tensor weight = read(relu().initializer(name, tensor_of<double>({2}, {1.5, -3}))).graph.initializers.at(name);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(weight.bytes().data()) % alignof(double), 0);
    EXPECT_EQ(values_of<double>(weight), (std::vector{1.5, -3.0}));
  }
}

TEST(Reader, PutsProducersFirstAlsoForSubgraphs) {
  const OnnxGraph branch = OnnxGraph{}.node("Neg", {"late"}, {"n"}).output("n");
  const onnx::Model model =
      read(relu().node("If", {"x"}, {"z"}, {{"then_branch", branch}}).node("Abs", {"y"}, {"late"}));
  EXPECT_EQ(model.graph.nodes.at(1).op_type, "Abs");
  EXPECT_EQ(model.graph.nodes.at(2).op_type, "If");
}

TEST(Reader, TheLastConstantOfOneNameStands) {
  OnnxGraph graph = relu().initializer("c", tensor_of<float>({}, {0}));
  graph.node("Constant", {}, {"c"}, {{"value_int", 1}}).node("Constant", {}, {"c"}, {{"value_int", 2}});
  const onnx::Model model = read(graph);
  EXPECT_TRUE(model.graph.initializers.empty());
  ASSERT_EQ(model.graph.nodes.size(), 2);
  EXPECT_EQ(std::get<std::int64_t>(model.graph.nodes[1].attributes.at("value_int")), 2);
}

TEST(Reader, NamesWhatIsWrongWithAGraph) {
  const auto refused = [](const OnnxGraph& graph, ErrorCode code, std::string_view words) {
    return throws(code, words, [&] { read(graph); });
  };
  EXPECT_TRUE(refused(relu().node("Abs", {"ghost"}, {"z"}), invalid_model, "z (Abs) reads 'ghost'"));
  EXPECT_TRUE(refused(relu().node("Abs", {"x"}, {"y"}), invalid_model, "'y' is defined twice"));
  EXPECT_TRUE(refused(relu().node("Abs", {"b"}, {"a"}).node("Abs", {"a"}, {"b"}), invalid_model, "cycle"));
  EXPECT_TRUE(refused(relu().output("z"), invalid_model, "nothing defines the output 'z'"));
  EXPECT_TRUE(refused(relu().field(5, tensor_header("w", float32, {2})), invalid_model, "takes 8 bytes, but holds 0"));
  EXPECT_TRUE(refused(relu().field(5, tensor_header("w", float32, {-2})), invalid_model, "negative"));
  EXPECT_TRUE(refused(relu().field(5, tensor_header("w", float32, {1L << 40, 1L << 40})), invalid_model, "limit"));
}

TEST(Reader, NotesTypesThatItLacks) {
  const onnx::Model model = read(relu().input("s", static_cast<ElementType>(8), {}));
  EXPECT_EQ(model.graph.unsupported.size(), 1);
  EXPECT_EQ(model.graph.unsupported.at("s"), "the element type string");
}

TEST(Reader, RefusesNestingPastTheLimit) {
  OnnxGraph graph = relu();
  for (std::size_t depth = 0; depth <= Limits{}.nesting; ++depth)
    graph = relu().node("If", {}, {"z"}, {{"then_branch", graph}});
  EXPECT_TRUE(throws(unsupported, "past the limit nesting=64", [&] { read(graph); }));
}

TEST(Reader, RefusesAFileCutShortInsideItsGraph) {
  const std::vector<std::byte> whole = relu().model();
  for (std::size_t size = 0; size <= relu().proto().size() + 4; ++size) {
    EXPECT_TRUE(throws(invalid_model, "", [&] { onnx::read_model_bytes(std::span{whole}.first(size)); })) << size;
  }
}

class Files : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = (fs::temp_directory_path() / "reprise-onnx-XXXXXX").string();
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    root_ = pattern;
  }
  void TearDown() override { fs::remove_all(root_); }

  fs::path write(const fs::path& name, std::span<const std::byte> bytes) const {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream{root_ / name, std::ios::binary}.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    return root_ / name;
  }
  static OnnxGraph with_data(const std::string& location, const std::string& offset = "0") {
    return relu().external("w", float32, {2}, location, offset);
  }
  std::vector<float> load(const OnnxGraph& graph) const {
    return values_of<float>(onnx::read_model(write("model/m.onnx", graph.model())).graph.initializers.at("w"));
  }

  fs::path root_;
  Tensor data_ = tensor_of<float>({3}, {1, 2, 3});
};

TEST_F(Files, ReadsExternalData) {
  write("model/sub folder/w.bin", data_.bytes());
  EXPECT_EQ(load(with_data("sub folder/w.bin", "4")), (std::vector<float>{2, 3}));
}

TEST_F(Files, FollowsADownloadCachesLinks) {
  fs::create_directory(root_ / "snapshot");
  fs::create_symlink(write("blobs/1", with_data("w.bin").model()), root_ / "snapshot/m.onnx");
  fs::create_symlink(write("blobs/2", data_.bytes()), root_ / "snapshot/w.bin");
  const onnx::Model model = onnx::read_model(root_ / "snapshot/m.onnx");
  EXPECT_EQ(values_of<float>(model.graph.initializers.at("w")), (std::vector<float>{1, 2}));
}

TEST_F(Files, NamesWhatIsWrongWithExternalData) {
  write("model/w.bin", data_.bytes());
  const fs::path outside = write("outside.bin", data_.bytes());
  EXPECT_TRUE(throws(io, "'absent.bin' of tensor 'w' is missing", [&] { load(with_data("absent.bin")); }));
  EXPECT_TRUE(throws(invalid_model, "too short", [&] { load(with_data("w.bin", "8")); }));
  EXPECT_TRUE(throws(invalid_model, "not a count of bytes", [&] { load(with_data("w.bin", "-4")); }));
  EXPECT_TRUE(throws(invalid_model, "outside the model's folder", [&] { load(with_data("../outside.bin")); }));
  EXPECT_TRUE(throws(invalid_model, "outside the model's folder", [&] { load(with_data(outside.string())); }));
  EXPECT_TRUE(throws(invalid_model, "must be loaded from its file", [&] { read(with_data("w.bin")); }));
}

TEST_F(Files, NamesFilesThatAreNoModels) {
  const auto open = [&](const std::string& content) { onnx::read_model(write("m.onnx", bytes_from(content))); };
  EXPECT_TRUE(throws(invalid_model, "m.onnx': the file is empty", [&] { open(""); }));
  EXPECT_TRUE(throws(invalid_model, "Git LFS pointer", [&] { open("version https://git-lfs.github.com/spec/v1\n"); }));
  EXPECT_TRUE(throws(invalid_model, "not an ONNX model", [&] { open("<!DOCTYPE html><html></html>"); }));
  EXPECT_TRUE(throws(io, "absent.onnx", [&] { onnx::read_model(root_ / "absent.onnx"); }));
}

TEST_F(Files, ReadsATensorFile) {
  const onnx::NamedTensor found = onnx::read_named_tensor(write("t.pb", bytes_from(tensor_proto(data_, "t"))));
  EXPECT_EQ(found.name, "t");
  EXPECT_EQ(values_of<float>(found.tensor), (std::vector<float>{1, 2, 3}));
}

}  // namespace
}  // namespace reprise::testing
