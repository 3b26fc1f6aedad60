#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

/// As much of an ONNX file as it takes to find a model's layers. Reprise has checked the file before it is read here.
namespace audio::onnx {

using Ints = std::vector<std::int64_t>;

struct Constant {
  Ints shape{};
  std::vector<double> numbers{};
  bool is_integer = false;
  bool is_readable = true;  ///< False for other types than float32, int32 and int64, and for external data.

  Ints ints() const;
  std::vector<float> floats() const { return {numbers.begin(), numbers.end()}; }
};

struct Node {
  std::string name;
  std::string type;
  std::string domain;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Constant> attributes;
  std::map<std::string, std::string> texts;  ///< The attributes that are strings.

  double number(const std::string& key, double fallback) const;
  Ints ints(const std::string& key, Ints fallback) const;
};

struct Graph {
  std::vector<Node> nodes;
  std::map<std::string, Constant> initializers;
};

Graph parse_model(std::string_view bytes);

}  // namespace audio::onnx
