#pragma once

#include "onnx/model.hpp"
#include "reprise/session.hpp"

namespace reprise::ort {

/// The option `warm_up` is about the model's inputs, but a partition may read other values. ONNX Runtime passes the
/// names of open extents on to those, and so the ranges reach them.
class WarmUpRanges {
 public:
  /// `model` needs only its inputs. Throws for a range that their declarations rule out.
  WarmUpRanges(const onnx::Graph& model, ShapeRanges given);

  /// Those that concern a partition. The inputs of a body are never the model's, whatever their names.
  ShapeRanges of(const onnx::Graph& partition, bool is_body) const;

 private:
  ShapeRanges of_inputs_;
  ShapeRanges of_extents_;
};

}  // namespace reprise::ort
