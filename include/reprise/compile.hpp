#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "reprise/session.hpp"

namespace reprise {

struct CompileModelOptions {
  /// Such as "gfx942" or "sm_90", which takes no device. Give either this or `device`.
  std::string arch{};
  /// Compiles for this device's architecture, with the tuning results that are stored for it.
  std::optional<Device> device{};
  /// An input that has no range here has its value's shape, or else the one that the model declares.
  ShapeRanges shapes{};
  /// For inputs whose values decide a shape, and as samples where sizes come from data.
  Tensors values{};
  /// Sessions must then have this state, and update a KV cache in place. Without it they may have any.
  std::vector<Feedback> state{};
  /// The largest size to compile for, of those that come from data. 0 is 4,096, or the largest input's number of
  /// elements if that is more.
  std::int64_t most_data_size = 0;
  ModelOptions model{};
};

struct CompileModelReport {
  std::string target;
  std::size_t plans = 0;
  std::size_t launches = 0;  ///< In all plans.
  std::size_t constant_bytes = 0;
};

/// Writes all that running the ONNX model at those shapes takes into `folder`. Model::load opens that with no ONNX
/// file, kernel compiler or cache.
CompileModelReport compile_model(const std::filesystem::path& model, const std::filesystem::path& folder,
                                 const CompileModelOptions& options);

}  // namespace reprise
