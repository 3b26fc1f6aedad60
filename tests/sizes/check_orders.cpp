// reprise-check-orders DEVICE RTOL ATOL CASE
//
// Runs a case's data sets through one Session and compares the results. Then runs them in reverse through a model that
// is loaded anew, which must give the same bits. Prints a line for each fault. tests/support/open_shapes.py calls it.
#include <algorithm>
#include <cstdio>
#include <map>
#include <span>

#include "cli/compare.hpp"
#include "cli/test_case.hpp"
#include "core/error.hpp"

namespace {

using namespace reprise;
using cli::DataSet;

/// The results of the data sets that run without an error, by their names.
using Results = std::map<std::string, Tensors>;

Results run_all(const Model& model, const std::vector<DataSet>& sets, std::string_view order) {
  Session session{model};
  Results results;
  for (const DataSet& set : sets) {
    try {
      results.emplace(set.name, session.run(set.inputs));
    } catch (const Error& error) {
      std::string message = error.what();
      std::ranges::replace(message, '\n', ' ');
      const bool is_refusal = error.code() == ErrorCode::invalid_model && !error.node().empty();
      fmt::print("{}: {} {}: {}\n", set.name, is_refusal ? "refused" : "failed", order, message);
    }
  }
  return results;
}

void check(const Device& device, const std::filesystem::path& folder, cli::Tolerance tolerance) {
  const auto load = [&] { return Model::load(device, cli::model_of_case(folder)); };
  const Model model = load();
  std::vector<DataSet> sets = cli::read_data_sets(folder, model, {});
  const Results forwards = run_all(model, sets, "forwards");
  // This divides the log between the two sessions.
  fmt::print(stderr, "backwards\n");
  std::ranges::reverse(sets);
  const Results backwards = run_all(load(), sets, "backwards");
  for (const DataSet& set : sets) {
    if (forwards.contains(set.name) != backwards.contains(set.name))
      fmt::print("order: {} fails in only one of the two orders\n", set.name);
    if (!forwards.contains(set.name) || !backwards.contains(set.name)) continue;
    for (const auto& [name, expected] : set.outputs) {
      const Tensor& first = forwards.at(set.name).at(name);
      const Tensor& second = backwards.at(set.name).at(name);
      if (const std::optional<std::string> wrong = cli::difference(first, expected, tolerance))
        fmt::print("{}: output '{}': {}\n", set.name, name, *wrong);
      if (first.shape() != second.shape() || !std::ranges::equal(first.bytes(), second.bytes()))
        fmt::print("order: output '{}' of {} depends on the order of the shapes\n", name, set.name);
    }
  }
}

}  // namespace

int main(int count, char** values) try {
  const std::span arguments{values, static_cast<std::size_t>(count)};
  if (arguments.size() != 5) throw std::invalid_argument{"usage: reprise-check-orders DEVICE RTOL ATOL CASE"};
  check(Device::open(arguments[1]), arguments[4], {std::stod(arguments[2]), std::stod(arguments[3])});
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
