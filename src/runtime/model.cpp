#include "reprise/model.hpp"

#include "core/stopwatch.hpp"
#include "core/thread_pool.hpp"
#include "device/device_state.hpp"
#include "onnx/reader.hpp"
#include "ops/lower.hpp"
#include "plan/stored/files.hpp"
#include "runtime/loaded_model.hpp"

namespace reprise {
namespace runtime {
namespace {

onnx::Model ends_for(const Device& device, const plan::StoredModel& stored, const ModelOptions& options) {
  const compiler::Target own = target_of(device.info());
  if (own.name != stored.target) {
    fail(ErrorCode::invalid_argument, "{} was compiled for {}, but {} is {}. It holds {}", stored.name, stored.target,
         device.info().spec, own.name, stored.holds);
  }
  if (own.largest_cluster < stored.largest_cluster) {
    fail(ErrorCode::invalid_argument, "{} was compiled on a larger GPU than {}; compile it for the architecture {}",
         stored.name, device.info().name, own.name);
  }
  if (options.allow_tf32 || options.precision != Precision::fp32 || !options.choices.empty() ||
      !options.tuning_file.empty())
    stored.refuse("choosing the precision or the kernels");
  onnx::Model ends = stored.ends;
  ends.limits = options.limits;
  return ends;
}

}  // namespace

std::vector<TensorInfo> describe(const std::vector<onnx::ValueInfo>& values) {
  std::vector<TensorInfo> result;
  result.reserve(values.size());
  for (const onnx::ValueInfo& value : values) result.push_back({value.name, value.type, value.shape, value.has_rank});
  return result;
}

LoadedModel::Shared::Shared(const Device& device, const onnx::Model& model, const ModelOptions& options,
                            std::shared_ptr<const plan::StoredModel> compiled)
    : stored{std::move(compiled)},
      tuning{model, device.info().name, target_of(device.info()).name, options},
      builder{with_precision(target_of(device.info()), options), tuning.answers(),
              translation_unit_count(device.info())},
      loader{device, builder, options.cache_dir, model.files, stored.get()} {}

LoadedModel::LoadedModel(onnx::Model source, std::shared_ptr<Shared> shared)
    : model{std::move(source)}, shared_{std::move(shared)} {}

LoadedModel::LoadedModel(const Device& device, onnx::Model source, const ModelOptions& options)
    : model{std::move(source)}, shared_{std::make_shared<Shared>(device, model, options)} {
  ops::require_supported(model);
}

LoadedModel::LoadedModel(const Device& device, const std::shared_ptr<const plan::StoredModel>& compiled,
                         const ModelOptions& options)
    : model{ends_for(device, *compiled, options)},
      shared_{std::make_shared<Shared>(device, model, ModelOptions{.use_tuning = false, .cache_dir = options.cache_dir},
                                       compiled)} {}

void LoadedModel::require_source(std::string_view what) const {
  if (stored() != nullptr) stored()->refuse(what);
}

std::shared_ptr<LoadedModel> LoadedModel::with_inputs(const std::shared_ptr<LoadedModel>& model,
                                                      const std::vector<std::string>& names) {
  if (names.empty()) return model;
  const std::scoped_lock lock{model->mutex_};
  std::unique_ptr<LoadedModel>& variant = model->variants_[names];
  if (!variant) {
    variant.reset(new LoadedModel{onnx::with_inputs(model->model, names), model->shared_});
    variant->defaults = model->defaults;
    const auto& initializers = model->model.graph.initializers;
    for (const std::string& name : names) {
      if (const auto initializer = initializers.find(name); initializer != initializers.end())
        variant->defaults.insert(*initializer);
    }
  }
  return {model, variant.get()};
}

}  // namespace runtime

Model::Model(std::shared_ptr<runtime::LoadedModel> loaded) : loaded_{std::move(loaded)} {}

Model Model::load(const Device& device, const std::filesystem::path& path, const ModelOptions& options) {
  forking::require_parent();
  const log::Stopwatch stopwatch{"reading a model"};
  // The first use of a GPU takes longer than reading a large model. A failure is ignored here, because the next use
  // reports it.
  const Task wake_device{[&] { detail::state_of(device).activate(); }};
  if (std::error_code error; std::filesystem::is_directory(path, error)) {
    const auto stored = std::make_shared<const plan::StoredModel>(plan::read_folder(path));
    return Model{std::make_shared<runtime::LoadedModel>(device, stored, options)};
  }
  return Model{std::make_shared<runtime::LoadedModel>(device, onnx::read_model(path, options.limits), options)};
}

Model Model::from_bytes(const Device& device, std::span<const std::byte> bytes, const ModelOptions& options) {
  forking::require_parent();
  return Model{std::make_shared<runtime::LoadedModel>(device, onnx::read_model_bytes(bytes, options.limits), options)};
}

const Device& Model::device() const noexcept { return loaded_->device(); }
const std::vector<TensorInfo>& Model::inputs() const noexcept { return loaded_->inputs; }
const std::vector<TensorInfo>& Model::optional_inputs() const noexcept { return loaded_->optional_inputs; }
const std::vector<TensorInfo>& Model::outputs() const noexcept { return loaded_->outputs; }

std::size_t Model::compiled_kernels() const {
  forking::require_parent();
  return loaded_->loader.function_count();
}

}  // namespace reprise
