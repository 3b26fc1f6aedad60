#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/onnx_writer.hpp"

/// Operators that work row by row, each with its formula in double.
namespace reprise::testing {

using Numbers = std::vector<double>;

/// One row of each of the model's inputs.
struct Row {
  Numbers x;
  Numbers residual;
  Numbers factors;  ///< Their product is in range.
  Numbers scale;
  Numbers bias;
};

struct RowCase {
  std::string name;  ///< Of the output.
  std::string op;
  /// Row's members; "sum" is x + residual, "magnitudes" |x|, "columns" x transposed, and "first" and "last" are axes.
  OnnxGraph::Names inputs;
  std::vector<OnnxAttribute> attributes;
  std::function<Numbers(const Row&)> formula;
  /// The error allowed is relative to the result's magnitude plus this.
  double floor = 0;
};

/// Cases that share a model also share a launch, so each family holds those that would choose the same geometry.
enum class RowFamily { sums, extremes, positions, columns };

std::vector<RowCase> row_cases(RowFamily family);

}  // namespace reprise::testing
