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

#include "compiler/schedule/gemm_cost.hpp"

namespace {

using namespace reprise::compiler;
using reprise::ElementType;

struct Trial {
  Target target;
  GemmProblem gemm;
  GemmTiling tiling;
};

/// Tries each kind of GEMM with the subject's sizes, until one has that subject.
std::optional<Trial> trial_of(Target target, const std::string& subject, const std::string& option) {
  GemmProblem gemm{};
  if (std::sscanf(subject.c_str(), "%*s %*s %" SCNd64 "x%" SCNd64 "x%" SCNd64 "x%" SCNd64, &gemm.batch, &gemm.m,
                  &gemm.n, &gemm.k) != 4)
    return std::nullopt;
  for (const ElementType type : {ElementType::float32, ElementType::float16, ElementType::bfloat16}) {
    for (int flags = 0; flags < 8; ++flags) {
      gemm.type = type;
      gemm.has_plain_operands = (flags & 1) != 0;
      gemm.forbids_split_k = (flags & 2) != 0;
      target.allows_tf32 = (flags & 4) != 0;
      if (subject_of(target, gemm) != subject) continue;
      const std::vector<GemmTiling> tilings = all_gemm_tilings(target, gemm);
      const auto tiling = std::ranges::find(tilings, option, &GemmTiling::name);
      if (tiling != tilings.end()) return Trial{target, gemm, *tiling};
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
    std::ranges::transform(trials, cycles.begin(), [&](const std::optional<Trial>& trial) {
      return trial ? estimate_cycles(trial->target, trial->gemm, trial->tiling, weights) : NAN;
    });
    std::cout << fmt::format("{}\n", fmt::join(cycles, " ")) << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << "reprise-gemm-cost: error: " << error.what() << '\n';
  return 1;
}
