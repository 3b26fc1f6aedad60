#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "reprise/device.hpp"
#include "reprise/limits.hpp"
#include "reprise/tensor.hpp"

namespace reprise {

namespace runtime {
struct LoadedModel;
}
struct Reach;
struct ReachQuery;

/// An input or output as the model declares it.
struct TensorInfo {
  std::string name;
  ElementType type = ElementType::float32;
  Shape shape;           ///< -1 where the model leaves an extent open.
  bool has_rank = true;  ///< False if the model declares no shape at all.
};

/// The type in which a model's float32 matmuls multiply, and in which its weights and intermediate results are stored.
enum class Precision { fp32, fp16, bf16 };

struct ModelOptions {
  /// Lets float32 products round their operands to 11 significant bits, on a device that is faster so.
  bool allow_tf32 = false;
  /// False ignores what Session::tune has stored.
  bool use_tuning = true;
  /// Where tuning results are read and kept, in place of the disk cache. It need not exist yet.
  std::filesystem::path tuning_file{};
  /// The disk cache's folder, in place of the one that the environment names.
  std::filesystem::path cache_dir{};
  /// Options to take whatever is stored, by subject. `reprise inspect` lists both.
  std::map<std::string, std::string> choices{};
  Limits limits{};
  /// With fp16 or bf16, a float32 model runs like an export in that type, and keeps its float32 inputs and outputs.
  /// Sums, norms, softmax, masks and positions stay in float32.
  Precision precision = Precision::fp32;
};

/// An ONNX model on a device. A cheap handle, safe to share between threads. All its sessions and plans share its
/// weights and kernels, and keep it alive.
class Model {
 public:
  /// Reads and checks the model; kernels are compiled once input shapes are known. If the file or its external data is
  /// written to later, the model keeps its results, but making a new plan may throw ErrorCode::io.
  ///
  /// `path` may also be a folder that compile_model() has written for the device's architecture.
  static Model load(const Device& device, const std::filesystem::path& path, const ModelOptions& options = {});
  /// The same from a copy of `bytes`. Such a model cannot have external data.
  static Model from_bytes(const Device& device, std::span<const std::byte> bytes, const ModelOptions& options = {});

  const Device& device() const noexcept;
  /// The inputs that a run must be given.
  const std::vector<TensorInfo>& inputs() const noexcept;
  /// The inputs that a run may be given. One that is left out is its initializer, which is then a weight like any
  /// other, or else an empty optional. A prepared plan has those that it was given a shape, a value or memory for.
  const std::vector<TensorInfo>& optional_inputs() const noexcept;
  const std::vector<TensorInfo>& outputs() const noexcept;
  /// How many kernels its plans have needed so far. While this stays the same, new shapes compile nothing.
  std::size_t compiled_kernels() const;
  /// Works out from the graph which positions of an input each position of an output depends on: see reach.hpp.
  /// Compiles and runs nothing. Throws where a plan for those shapes would have cuts.
  Reach reach(const ReachQuery& query) const;

 private:
  friend class Session;
  explicit Model(std::shared_ptr<runtime::LoadedModel> loaded);

  std::shared_ptr<runtime::LoadedModel> loaded_;
};

}  // namespace reprise
