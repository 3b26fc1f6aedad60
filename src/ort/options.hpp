#pragma once

#include <map>

#include "reprise/session.hpp"
#include "routing/route.hpp"

namespace reprise::ort {

/// docs/onnx-runtime.md describes them.
struct Options {
  std::string device;
  routing::Request request;
  ModelOptions model;
  bool tunes = false;
  TuneOptions tuning;
  std::optional<ShapeRanges> warm_up;
  std::string arch;  ///< This and the next are for EPContext models.
  std::int64_t most_data_size = 0;
  std::optional<void*> user_compute_stream;
};

/// A wrong name or value is an error that lists the right ones.
Options parse_options(const std::map<std::string, std::string>& given);

/// A native stream's address, in decimal or with 0x.
void* parse_stream(std::string_view text);

}  // namespace reprise::ort
