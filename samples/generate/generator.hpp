#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <reprise/session.hpp>
#include <span>

#include "sampling.hpp"

struct Sampling {
  float temperature = 0;
  int top_k = 0;
  std::uint64_t seed = 0;
};

/// Continues one sequence with a decoder whose KV cache can have a fixed capacity, as in the exports of
/// onnxruntime-genai. The cache and the logits stay on the device.
class Generator {
 public:
  /// The sequence may have `capacity` tokens. `head_size` is for a model that leaves it open.
  Generator(const reprise::Model& model, std::int64_t capacity, std::int64_t head_size, Sampling sampling);

  /// Appends the token that was drawn last, if any, and these. Draws the next.
  std::int64_t append(std::span<const std::int64_t> tokens);
  /// Appends the token that was drawn last, and draws the next. That is one replay.
  std::int64_t step();
  /// How many more tokens can be appended.
  std::int64_t room() const { return capacity_ - length_; }

 private:
  void record_step();
  reprise::DeviceTensor feed(std::span<const std::int64_t> tokens);
  void add_sampling(reprise::Graph& graph, const reprise::Memory& logits) const;
  std::int64_t draw_with(reprise::Executable& graph);

  reprise::Device device_;
  reprise::Stream stream_{device_};
  reprise::Session session_;
  std::int64_t capacity_;
  std::int64_t length_ = 0;  ///< The tokens in the cache.
  bool has_drawn_ = false;
  Sampling sampling_;
  std::mt19937_64 seeds_{sampling_.seed};

  reprise::TensorInfo logits_info_;
  bool takes_positions_ = false;
  reprise::DeviceTensors pasts_;
  reprise::Bindings presents_;  ///< The same memory.
  reprise::Buffer<std::int64_t> tokens_;
  reprise::Buffer<std::int64_t> positions_;
  reprise::Buffer<std::int64_t> mask_;
  reprise::Memory logits_;
  reprise::Pinned<std::int64_t> drawn_{device_, 1};

  reprise::Kernel<const void*, int, const Draw*, std::int64_t*, std::int64_t*, std::int64_t*> sample_;
  reprise::Param<Draw> draw_;
  std::optional<reprise::Plan> plan_;
  std::optional<reprise::Executable> step_;
};
