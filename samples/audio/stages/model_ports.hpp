#pragma once

#include <reprise/error.hpp>
#include <reprise/reach.hpp>

#include "chain.hpp"

namespace audio {

/// Throws if there is no such axis.
inline std::size_t axis_from_start(int axis, std::size_t rank) {
  const std::size_t counted = axis < 0 ? rank + axis : axis;
  if (counted >= rank) fail("time is the axis {}, but there are {} axes", axis, rank);
  return counted;
}

/// A loaded model, with the use that a chain makes of each of its inputs and outputs. It must not outlive `file`.
class ModelPorts {
 public:
  /// Unless the file names its time axis, that is the last one that can hold `least_length` samples.
  ModelPorts(const reprise::Device& device, const ModelFile& file, int least_length);

  const ModelFile& file() const { return file_; }
  /// These two carry the sound.
  const std::string& input() const { return input_.name; }
  const std::string& output() const { return output_; }
  /// The axes of time. A negative one counts from the end.
  int input_axis() const { return input_axis_; }
  int output_axis() const { return output_axis_; }
  /// None if the input takes any number of samples.
  std::optional<int> fixed_length() const;

  // `length` is the number of input samples.
  reprise::Shapes shapes_for(int length, int batch = 1) const;
  const reprise::Tensors& values() const { return values_; }
  reprise::Plan prepare(int length, int batch) const;
  /// Whether its first axis takes any number of channels, and keeps them apart.
  bool takes_batches(int length) const;
  reprise::Reach reach(int length, const std::string& output) const;
  /// Whether any of its state depends on the sound.
  bool keeps_sound(int length) const;

 private:
  std::size_t time() const;

  const ModelFile& file_;
  reprise::Model model_;
  reprise::TensorInfo input_;
  std::string output_;
  int input_axis_ = -1;
  int output_axis_ = -1;
  reprise::Shapes state_shapes_;
  reprise::Tensors values_;
};

/// Runs `work`, and makes its errors name the chain's field and the model.
template <class Work>
auto blaming(const ModelFile& file, const Work& work) try {
  return work();
} catch (const std::runtime_error& error) {
  fail("{}: '{}': {}", file.place, file.path.string(), error.what());
}

}  // namespace audio
