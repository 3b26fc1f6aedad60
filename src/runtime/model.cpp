#include "reprise/model.hpp"

#include "onnx/reader.hpp"
#include "runtime/loaded_model.hpp"

namespace reprise {

Model::Model(std::shared_ptr<runtime::LoadedModel> loaded) : loaded_{std::move(loaded)} {}

Model Model::load(const Device& device, const std::filesystem::path& path) {
  return Model{std::make_shared<runtime::LoadedModel>(device, onnx::read_model(path))};
}

Model Model::from_bytes(const Device& device, std::span<const std::byte> bytes) {
  return Model{std::make_shared<runtime::LoadedModel>(device, onnx::read_model_bytes(bytes))};
}

const Device& Model::device() const noexcept { return loaded_->device(); }
const std::vector<TensorInfo>& Model::inputs() const noexcept { return loaded_->inputs(); }
const std::vector<TensorInfo>& Model::outputs() const noexcept { return loaded_->outputs(); }

}  // namespace reprise
