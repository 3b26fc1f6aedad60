#include <algorithm>
#include <cmath>

#include "cli/commands.hpp"
#include "cli/compare.hpp"
#include "cli/json.hpp"
#include "cli/test_case.hpp"
#include "cli/text.hpp"
#include "cli/tuning.hpp"
#include "core/error.hpp"

namespace reprise::cli {
namespace {

namespace fs = std::filesystem;

void require_tolerance(std::string_view option, std::optional<double> value) {
  if (value && !(std::isfinite(*value) && *value >= 0)) {
    fail(ErrorCode::invalid_argument, "{} must be a finite number, 0 or more, but is {}", option, *value);
  }
}

Tolerance tolerance_of(const fs::path& folder, const Options& options) {
  const fs::path settings = folder / "data.json";
  const Tolerance own = fs::exists(settings) ? read_tolerance(settings) : Tolerance{};
  return {options.rtol.value_or(own.relative), options.atol.value_or(own.absolute)};
}

/// Writes the complement of each expected byte. Unlike NaN or any other fixed pattern, that is never the right answer.
void poison_outputs(const Plan& plan, const Tensors& expected) {
  for (const auto& [name, tensor] : expected) {
    const std::span<const std::byte> output = plan.output<std::byte>(name);
    if (output.size() != tensor.bytes().size()) continue;
    std::ranges::transform(tensor.bytes(), const_cast<std::byte*>(output.data()), [](std::byte byte) { return ~byte; });
  }
}

template <class OutputOf>
void require_outputs(const DataSet& set, std::string_view pass, Tolerance tolerance, OutputOf output_of) {
  for (const auto& [name, expected] : set.outputs) {
    if (const std::optional<std::string> wrong = difference(output_of(name), expected, tolerance)) {
      throw std::runtime_error{fmt::format("{}, {}, output '{}': {}", set.name, pass, name, *wrong)};
    }
  }
}

/// Throws unless the case passes.
void check_case(const Device& device, const fs::path& folder, const Options& options) {
  const Model model = Model::load(device, model_of_case(folder), model_options(options));
  const Tolerance tolerance = tolerance_of(folder, options);
  const std::vector<DataSet> sets = read_data_sets(folder, model, options.limits);
  Session session{model};
  for (const DataSet& set : sets) {
    const Tensors results = session.run(set.inputs);
    require_outputs(set, "first run", tolerance, [&](const std::string& name) { return results.at(name); });
  }
  Stream stream{device};
  for (const DataSet& set : sets) {
    Plan plan = session.prepare({}, set.inputs);
    const auto output_of = [&](const std::string& name) { return plan.output_tensor(name); };
    poison_outputs(plan, set.outputs);
    plan.replay(stream).wait();
    require_outputs(set, "replay", tolerance, output_of);
    poison_outputs(plan, set.outputs);
    plan.launch(stream).wait();
    require_outputs(set, "plain launches", tolerance, output_of);
  }
}

}  // namespace

bool check(const Options& options) {
  require_tolerance("--rtol", options.rtol);
  require_tolerance("--atol", options.atol);
  std::vector<fs::path> cases;
  for (const std::string& folder : options.case_folders) {
    std::ranges::move(find_cases(folder), std::back_inserter(cases));
  }
  const Device device = open_device(options);
  fmt::print("device: {}\n", describe(device.info()));

  int passed = 0;
  int failed = 0;
  int skipped = 0;
  for (const fs::path& folder : cases) {
    std::string line = fmt::format("PASS {}", folder.string());
    try {
      check_case(device, folder, options);
      ++passed;
    } catch (const std::exception& exception) {
      const auto* error = dynamic_cast<const Error*>(&exception);
      const bool unsupported = error != nullptr && error->code() == ErrorCode::unsupported;
      ++(unsupported ? skipped : failed);
      line = fmt::format("{} {}: {}", unsupported ? "SKIP" : "FAIL", folder.string(), exception.what());
    }
    fmt::print("{}\n", printable(line));
    flush_output();
  }
  fmt::print("{} passed, {} failed, {} skipped\n", passed, failed, skipped);
  return failed == 0 && passed > 0;
}

}  // namespace reprise::cli
