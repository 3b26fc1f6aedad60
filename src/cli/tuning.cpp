#include "cli/tuning.hpp"

#include <cstdio>

#include "cli/progress_bar.hpp"
#include "cli/text.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/text.hpp"

namespace reprise::cli {

ModelOptions model_options(const Options& options) {
  ModelOptions result{.allow_tf32 = options.tf32,
                      .use_tuning = !options.untuned,
                      .tuning_file = options.tuning_file,
                      .limits = options.limits,
                      .precision = options.precision};
  if (!options.tuning_file.empty() && !options.tune && !std::filesystem::exists(options.tuning_file))
    fail(ErrorCode::io, "the tuning file '{}' does not exist; --tune writes it", options.tuning_file);
  for (const std::string_view choice : options.choices) {
    const std::size_t mark = choice.find('=');
    if (mark == std::string_view::npos)
      fail(ErrorCode::invalid_argument, "--choose '{}' is not SUBJECT=OPTION; `reprise inspect` lists both", choice);
    const std::string subject{trimmed(choice.substr(0, mark))};
    if (!result.choices.emplace(subject, trimmed(choice.substr(mark + 1))).second)
      fail(ErrorCode::invalid_argument, "--choose is given twice for '{}'", subject);
  }
  return result;
}

TuneReport tune(Session& session, const Tensors& inputs, const Options& options) {
  TuneReport report = session.tune(inputs, {.budget = std::chrono::duration<double>{options.tune_seconds},
                                            .progress = ProgressBar{"tuning"}.draw()});
  if (options.verbose) {
    for (const TuneReport::Trial& trial : report.trials) {
      fmt::print(stderr, "{:>10} {} {}={}\n",
                 trial.microseconds ? fmt::format("{:.2f} us", *trial.microseconds) : "dropped",
                 trial.is_kept ? '*' : ' ', printable(trial.subject), printable(trial.option));
    }
  }
  log::info("tuned from {:.1f} to {:.1f} us, with {} trials in {:.1f} s{}{}", report.microseconds_before,
            report.microseconds_after, report.trials.size(), report.duration.count(),
            report.is_complete ? "" : ", when the time ran out (see --tune-seconds)",
            report.file.empty() ? "" : fmt::format("; kept in '{}'", printable(report.file.string())));
  return report;
}

}  // namespace reprise::cli
