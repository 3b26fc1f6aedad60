#pragma once

#include <map>
#include <optional>
#include <string>

#include "ort/claims.hpp"

namespace reprise::ort {

/// Makes a session's one warning about a model that falls into several partitions.
///
/// ONNX Runtime offers a graph, has its partitions compiled, and goes on to the graph around it. It may also make
/// offers that lead to nothing, as it does before it inlines functions. So an offer counts once something is compiled.
class PartitionReport {
 public:
  /// Each returns the warning, if it is due now.
  std::optional<std::string> on_offer(const Ort::ConstGraph& graph, const std::vector<Nodes>& groups);
  std::optional<std::string> on_compile();

 private:
  struct Counts {
    std::size_t partitions = 0;
    std::map<std::string, int> causes;  ///< The number of nodes of each operator.
  };

  Counts offered_;
  Counts total_;
  bool is_model_offered_ = false;  ///< The last offer was of the model's own graph, and not of a body.
  bool has_warned_ = false;
};

}  // namespace reprise::ort
