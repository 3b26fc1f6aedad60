// Evaluates the compiler's own GEMM cost model for fit.py, so that the model is written only once.
//
//   reprise-gemm-cost TARGET COMPUTE_UNITS
//
// It reads a line "SUBJECT<tab>OPTION" for each trial, and then an empty line. For each further line, which holds all
// the weights in their order, it prints a line of the trials' estimates. One that the compiler no longer offers is nan.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cinttypes>
#include <cmath>
#include <iostream>
#include <optional>
#include <sstream>
#include <variant>

#include "compiler/schedule/gemm_cost.hpp"

namespace {

using namespace reprise::compiler;
using reprise::ElementType;

struct Trial {
  Target target;
  GemmProblem gemm;
  std::variant<GemmTiling, PersistentTiling> tiling;

  double cycles(const GemmCostWeights& weights) const {
    return std::visit([&](const auto& each) { return estimate_cycles(target, gemm, each, weights); }, tiling);
  }
};

/// A tiling with a halo has the convolution in its name.
std::optional<WindowSizes> windows_of(const GemmProblem& gemm, const std::string& option) {
  WindowSizes found{.are_plain = gemm.has_plain_operands};
  Taps& taps = found.taps;
  const std::size_t start = std::min(option.find(" of "), option.size());
  if (std::sscanf(option.c_str() + start, " of %dx%d apart %dx%d on %" SCNd64 "x%" SCNd64 "x%" SCNd64, &taps.down,
                  &taps.across, &taps.dilation_down, &taps.dilation_across, &found.height, &found.width,
                  &found.channels) != 7)
    return std::nullopt;
  found.images = gemm.batch * gemm.m / (found.height * found.width);
  found.planes = gemm.k / (taps.count() * found.channels);
  return found;
}

template <class Tiling>
std::optional<Trial> trial_among(const Target& target, const GemmProblem& gemm, const std::vector<Tiling>& tilings,
                                 const std::string& option) {
  const auto tiling = std::ranges::find(tilings, option, &Tiling::name);
  return tiling != tilings.end() ? std::optional{Trial{target, gemm, *tiling}} : std::nullopt;
}

/// Tries each kind of GEMM with the subject's sizes, until one has that subject.
std::optional<Trial> trial_of(Target target, const std::string& subject, const std::string& option) {
  GemmProblem gemm{};
  if (std::sscanf(subject.c_str(), "%*s %*s %" SCNd64 "x%" SCNd64 "x%" SCNd64 "x%" SCNd64, &gemm.batch, &gemm.m,
                  &gemm.n, &gemm.k) != 4)
    return std::nullopt;
  for (const ElementType type :
       {ElementType::float32, ElementType::float16, ElementType::bfloat16, ElementType::int8}) {
    for (int flags = 0; flags < 8; ++flags) {
      gemm.type = type;
      gemm.has_plain_operands = (flags & 1) != 0;
      gemm.forbids_split_k = (flags & 2) != 0;
      target.allows_tf32 = (flags & 4) != 0;
      if (subject_of(target, gemm) != subject) continue;
      gemm.windows = windows_of(gemm, option);
      if (auto trial = trial_among(target, gemm, all_gemm_tilings(target, gemm), option)) return trial;
      if (auto trial = trial_among(target, gemm, all_persistent_tilings(target, gemm), option)) return trial;
    }
  }
  return std::nullopt;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument{"usage: reprise-gemm-cost TARGET COMPUTE_UNITS"};
  Target target = target_for(arguments[1]);
  target.compute_units = std::stoi(arguments[2]);
  std::vector<std::optional<Trial>> trials;
  std::string line;
  while (std::getline(std::cin, line) && !line.empty()) {
    const std::size_t tab = line.find('\t');
    trials.push_back(trial_of(target, line.substr(0, tab), line.substr(tab + 1)));
  }
  while (std::getline(std::cin, line)) {
    std::array<double, sizeof(GemmCostWeights) / sizeof(double)> numbers{};
    std::istringstream words{line};
    for (double& number : numbers) words >> number;
    if (words.fail() || !words.eof())
      throw std::invalid_argument{fmt::format("a line must hold {} weights", numbers.size())};
    const auto weights = std::bit_cast<GemmCostWeights>(numbers);
    std::vector<double> cycles(trials.size());
    std::ranges::transform(trials, cycles.begin(),
                           [&](const std::optional<Trial>& trial) { return trial ? trial->cycles(weights) : NAN; });
    std::cout << fmt::format("{}\n", fmt::join(cycles, " ")) << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << "reprise-gemm-cost: error: " << error.what() << '\n';
  return 1;
}
