#pragma once

#include <reprise/error.hpp>
#include <reprise/reach.hpp>

#include "chain.hpp"

namespace audio {

/// A loaded model, with the use that a chain makes of each of its inputs and outputs. It must not outlive `file`.
class ModelPorts {
 public:
  ModelPorts(const reprise::Device& device, const ModelFile& file);

  const ModelFile& file() const { return file_; }
  /// These two carry the sound.
  const std::string& input() const { return input_.name; }
  const std::string& output() const { return output_; }
  /// None if the input takes any number of samples.
  std::optional<int> fixed_length() const;

  // `length` is the number of input samples.
  reprise::Plan prepare(int length) const;
  reprise::Reach reach(int length, const std::string& output) const;
  /// Whether any of its state depends on the sound.
  bool keeps_sound(int length) const;

 private:
  reprise::Shapes shapes_for(int length) const;

  const ModelFile& file_;
  reprise::Model model_;
  reprise::TensorInfo input_;
  std::string output_;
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
