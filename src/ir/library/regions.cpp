#include "ir/library/regions.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace reprise::ir {
namespace {

bool overlap(const float* a, const float* b, float threshold) {
  const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  const auto area = [](const float* box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const float common = height * width;
  return height > 0 && common > 0 && common / (area(a) + area(b) - common) > threshold;
}

Tensor suppress(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  const std::int64_t length = operands[0].shape()[1];
  const std::int64_t room = shape[1];
  const float threshold = operands[2].values<float>()[0];
  const std::int64_t limit = std::min(operands[3].values<std::int64_t>()[0], room);
  Tensor result{node.type, shape};
  std::ranges::fill(result.mutable_values<std::int32_t>(), -1);
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    const float* const boxes = &operands[0].values<float>()[row * length * 4];
    const bool* const takes_part = &operands[1].values<bool>()[row * length];
    std::int32_t* const kept = &result.mutable_values<std::int32_t>()[row * room];
    for (std::int64_t i = 0, count = 0; i < length && count < limit && takes_part[i]; ++i) {
      const auto suppresses = [&](std::int64_t other) { return overlap(boxes + 4 * other, boxes + 4 * i, threshold); };
      if (std::none_of(kept, kept + count, suppresses)) kept[count++] = static_cast<std::int32_t>(i);
    }
  }
  return result;
}

/// A bin's samples along one axis.
template <class T>
struct Samples {
  T total = 0;
  std::vector<T> inside;  ///< The coordinates of the samples inside the image. The others count as zero.
};

template <class T>
Samples<T> samples_of(T start, T size, std::int64_t wanted, std::int64_t pixels) {
  const auto extent = static_cast<T>(pixels);
  Samples<T> samples{wanted > 0 ? static_cast<T>(wanted) : size > 0 ? std::ceil(size) : 0};
  // A region may be of any size, so only the samples near the image are visited.
  const T first = wanted > 0 ? 0 : std::max<T>(std::floor((-1 - start) * (samples.total / size)) - 2, 0);
  for (std::int64_t i = 0; i < (wanted > 0 ? wanted : 2 * pixels + 8); ++i) {
    const T number = first + static_cast<T>(i);
    const T at = start + (number + T{0.5}) * size / samples.total;
    if (number < samples.total && at >= -1 && at <= extent) samples.inside.push_back(std::clamp<T>(at, 0, extent - 1));
  }
  return samples;
}

template <class T>
T pool(const T* plane, const Shape& image, const Samples<T>& down, const Samples<T>& along, bool takes_max) {
  const T total = down.total * along.total;
  std::optional<T> result;
  if (static_cast<T>(down.inside.size() * along.inside.size()) < total) result = 0;
  for (const T y : down.inside) {
    for (const T x : along.inside) {
      for (int corner = 0; corner < 4; ++corner) {
        const auto row = std::min(static_cast<std::int64_t>(y) + corner / 2, image[2] - 1);
        const auto column = std::min(static_cast<std::int64_t>(x) + corner % 2, image[3] - 1);
        const auto weight = [](T at, bool is_high) {
          return is_high ? at - std::floor(at) : 1 - (at - std::floor(at));
        };
        const T term = weight(y, corner / 2 == 1) * weight(x, corner % 2 == 1) * plane[row * image[3] + column];
        result = !result ? term : !takes_max ? *result + term : term > *result || std::isnan(term) ? term : *result;
      }
    }
  }
  return takes_max || result.value_or(0) == 0 ? result.value_or(0) : *result / total;
}

template <class T>
Tensor roi_align_as(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  const Shape& image = operands[0].shape();
  Tensor result{node.type, shape};
  const std::int64_t bins = shape[2] * shape[3];
  for (std::int64_t region = 0; region < shape[0]; ++region) {
    const T* const box = &operands[1].values<T>()[region * 4];
    const auto samples = [&](int axis, std::int64_t bin) {
      const T size = box[2 + axis] / static_cast<T>(shape[2 + axis]);
      return samples_of(box[axis] + static_cast<T>(bin) * size, size, node.parameters[0].fixed(), image[2 + axis]);
    };
    for (std::int64_t bin = 0; bin < bins; ++bin) {
      const Samples<T> down = samples(0, bin / shape[3]);
      const Samples<T> along = samples(1, bin % shape[3]);
      for (std::int64_t channel = 0; channel < image[1]; ++channel) {
        const std::int64_t plane = operands[2].values<std::int64_t>()[region] * image[1] + channel;
        result.mutable_values<T>()[(region * image[1] + channel) * bins + bin] = pool(
            &operands[0].values<T>()[plane * image[2] * image[3]], image, down, along, node.parameters[1].fixed() != 0);
      }
    }
  }
  return result;
}

Tensor roi_align(const Node& node, const std::vector<Tensor>& operands) {
  return node.type == ElementType::float64 ? roi_align_as<double>(node, operands) : roi_align_as<float>(node, operands);
}

}  // namespace

constinit const LibraryOp kSuppress{"suppress", suppress};
constinit const LibraryOp kRoiAlign{"roi_align", roi_align};

}  // namespace reprise::ir
