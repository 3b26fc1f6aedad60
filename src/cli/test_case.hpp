#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "reprise/session.hpp"

/// ONNX's test-data layout: a case is a folder with a model and test_data_set_N/{input,output}_N.pb.
namespace reprise::cli {

/// `folder` itself if it is a case, or else the cases directly inside it, by name. Throws if there is none.
std::vector<std::filesystem::path> find_cases(const std::filesystem::path& folder);

/// model.onnx, or else the case's only .onnx file.
std::filesystem::path model_of_case(const std::filesystem::path& folder);

struct DataSet {
  std::string name;
  Tensors inputs;
  Tensors outputs;
};

/// Throws unless there is a data set, and each has every input and output of the model.
std::vector<DataSet> read_data_sets(const std::filesystem::path& folder, const Model& model, const Limits& limits);

}  // namespace reprise::cli
