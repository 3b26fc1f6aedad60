#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "cli/commands.hpp"
#include "cli/text.hpp"
#include "core/limits.hpp"
#include "reprise/version.hpp"

namespace reprise::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;
constexpr int kMaxRuns = 10'000'000;
constexpr double kMaxTuneSeconds = 86'400;

CLI::Option* add_device(CLI::App& command, Options& options) {
  return command.add_option("--device", options.device, "hip[:N], cuda[:N], cpu or cpu:CHIP (default: the best one)")
      ->type_name("DEVICE");
}

CLI::App& add_command(CLI::App& app, Options& options, const char* name, const char* description) {
  CLI::App& command = *app.add_subcommand(name, description);
  add_device(command, options);
  return command;
}

void add_kernel_options(CLI::App& command, Options& options) {
  command.add_flag("--tf32", options.tf32,
                   "Let float32 products round their operands to 11 bits, where that is faster");
  const auto set_precision = [&options](const std::string& name) {
    options.precision = name == "fp16" ? Precision::fp16 : name == "bf16" ? Precision::bf16 : Precision::fp32;
  };
  command
      .add_option_function<std::string>("--precision", set_precision, "Run a float32 model in 16 bits (default: fp32)")
      ->check(CLI::IsMember({"fp32", "fp16", "bf16"}));
  command.add_flag("--untuned", options.untuned, "Ignore stored tuning results");
}

void add_limits(CLI::App& command, Options& options) {
  const auto set = [&options](const std::vector<std::string>& settings) {
    for (const std::string_view setting : settings) {
      const std::size_t mark = setting.find('=');
      try {
        if (mark == std::string_view::npos) fail(ErrorCode::invalid_argument, "'{}' is not NAME=VALUE", setting);
        set_limit(options.limits, setting.substr(0, mark), setting.substr(mark + 1));
      } catch (const Error& error) {
        throw CLI::ValidationError{"--limit", error.what()};
      }
    }
  };
  const std::string help = fmt::format("Change a limit on the model: {}", fmt::join(limit_names(), ", "));
  command.add_option_function<std::vector<std::string>>("--limit", set, help)
      ->allow_extra_args(false)
      ->type_name("NAME=VALUE");
}

void add_tune(CLI::App& command, Options& options) {
  CLI::Option* tune =
      command.add_flag("--tune", options.tune, "First time other kernels, and keep the fastest on disk");
  command.add_option("--tune-seconds", options.tune_seconds, "Start no trial after this long (default: 60)")
      ->check(CLI::Range(0.0, kMaxTuneSeconds))
      ->needs(tune);
  command.add_flag("-v,--verbose", options.verbose, "List every trial")->needs(tune);
}

void add_model(CLI::App& command, Options& options) {
  command.add_option("model", options.model, "An ONNX file, or a compiled model's folder")
      ->required()
      ->type_name("FILE");
  command.add_option("-i,--input", options.inputs, "An input's value, from a .npy or .pb file")
      ->allow_extra_args(false)
      ->type_name("NAME=FILE");
  command.add_option("--shape", options.shapes, "An input's shape, or a named extent; or ranges, as in 1..8x4..512")
      ->allow_extra_args(false)
      ->type_name("NAME=1x128");
  add_limits(command, options);
  add_kernel_options(command, options);
  command.add_option("--tuning", options.tuning_file, "Tuning results, in place of the disk cache's")
      ->type_name("FILE");
  command.add_option("--choose", options.choices, "Force one of the choices that `inspect` lists")
      ->allow_extra_args(false)
      ->type_name("SUBJECT=OPTION");
}

void add_seed(CLI::App& command, Options& options) {
  command.add_option("--seed", options.seed, "For the random values of inputs that are not given (default: 0)");
}

void add_arch(CLI::App& command, Options& options) {
  command.add_option("--arch", options.arch, "A target in place of the device's: gfx942, sm_90, cpu, cpu:gfx942, ...")
      ->type_name("ARCH");
}

CLI::Option* add_json(CLI::App& command, Options& options) {
  return command.add_flag("--json", options.json, "Print JSON");
}

void add_route(CLI::App& app, Options& options) {
  CLI::App& command = add_command(app, options, "route", "Show what ONNX Runtime's sessions would run on, and why");
  command.add_option("--arch", options.arch, "A GPU in place of this machine's: gfx1100, sm_90, ... or none")
      ->type_name("ARCH")
      ->excludes("--device");
  command.add_option("--profile", options.route_profile, "auto, graph, eager or off (default: auto)");
  command.add_flag("--strict", options.strict, "Fail if there is no usable GPU");
  command.add_option("--model-arch", options.model_arch, "The kind of model, for the rows of --routes");
  command.add_option("--model-fw", options.model_fw, "The calling framework, such as webnn");
  command.add_option("--routes", options.routes, "More rows: ARCH[/MODEL_ARCH[/MODEL_FW]]=TARGET[+TARGET];...");
  command.add_option("--installed", options.installed, "The providers that ONNX Runtime has (default: all)")
      ->delimiter(',')
      ->type_name("NAME,...");
  add_json(command, options);
  command.callback([&] { route(options); });
}

void add_cache(CLI::App& app, Options& options) {
  CLI::App* show = app.add_subcommand("cache", "Show or clear the disk cache, which REPRISE_CACHE_DIR names");
  CLI::Option* json = add_json(*show, options);
  CLI::App* clear = show->add_subcommand("clear", "Remove the compiled kernels")->excludes(json);
  clear->add_flag("--tuning", options.clear_tuning, "Remove the tuning results too");
  show->callback([&options, clear] { (clear->parsed() ? clear_cache : show_cache)(options); });
}

void add_compile(CLI::App& app, Options& options) {
  CLI::App& command = add_command(
      app, options, "compile", "Write a model's code objects, constants and plan.json, or a kernel file's code object");
  add_arch(command, options);
  command.add_option("-o,--output", options.output_folder, "The folder to write for a model, or the file for kernels")
      ->required()
      ->type_name("PATH");

  constexpr const char* kForModels = "For a model";
  constexpr const char* kForKernels = "For a kernel file";
  command.option_defaults()->group(kForModels);
  add_model(command, options);
  command.get_option("model")->description("An ONNX file, or kernel source: .hip, .cu or .cpp")->group("Options");
  command.add_option("--state", options.state, "An output that feeds an input of the next run, such as a KV cache")
      ->allow_extra_args(false)
      ->type_name("OUTPUT=INPUT");
  command
      .add_option("--most-data-size", options.most_data_size,
                  "The largest size that comes from data (default: 4096, or the largest input's elements)")
      ->check(CLI::PositiveNumber);

  command.option_defaults()->group(kForKernels);
  command.add_option("-D,--define", options.defines, "A macro")->allow_extra_args(false)->type_name("NAME[=VALUE]");
  command.add_option("-I,--include", options.include_folders, "A folder of headers")
      ->allow_extra_args(false)
      ->type_name("DIR");
  command.add_option("--instance", options.instances, "A kernel template to build, such as 'sum<float, 256>'")
      ->allow_extra_args(false)
      ->type_name("NAME");

  command.callback([&] {
    const bool has_kernels = is_kernel_source(options.model);
    for (const CLI::Option* option : command.parse_order()) {
      if (option->get_group() != (has_kernels ? kForModels : kForKernels)) continue;
      throw CLI::ValidationError{option->get_name(), has_kernels ? "only for a model, and this is kernel source"
                                                                 : "only for kernel source, such as a .hip file"};
    }
    (has_kernels ? compile_kernels : compile)(options);
  });
}

void add_commands(CLI::App& app, Options& options, int& status) {
  CLI::App* command = &add_command(app, options, "devices", "List the devices, and why other providers are missing");
  add_json(*command, options);
  command->callback([&] { devices(options); });

  app.add_subcommand("ops", "List the ONNX operators: domain, name, operator sets and types")->callback(list_operators);

  add_route(app, options);

  command = &add_command(app, options, "run", "Run a model and summarise its results");
  add_model(*command, options);
  add_seed(*command, options);
  command->add_option("-o,--output", options.output_folder, "Write each result there as NAME.npy")->type_name("DIR");
  command->add_flag("--report-error", options.reports_error,
                    "Compare each result with that of plain float32, for --precision and --tf32");
  add_tune(*command, options);
  command->callback([&] { run(options); });

  command = &add_command(app, options, "check", "Run cases in ONNX's test-data layout");
  command->add_option("folders", options.case_folders, "Cases, or folders of cases")->required()->type_name("DIR");
  command->add_option("--rtol", options.rtol, "Relative tolerance (default: the case's data.json, else 1e-3)");
  command->add_option("--atol", options.atol, "Absolute tolerance (default: the case's data.json, else 1e-7)");
  add_limits(*command, options);
  add_kernel_options(*command, options);
  command->callback([&] { status = check(options) ? 0 : kFailure; });

  command = &add_command(app, options, "inspect", "Show a model's kernels, and the ONNX nodes in each");
  add_model(*command, options);
  add_arch(*command, options);
  CLI::Option* json = add_json(*command, options);
  CLI::Option* dot = command->add_flag("--dot", options.dot, "Print a Graphviz graph")->excludes(json);
  command->add_flag("--source", options.source, "Print the generated kernels")->excludes(json)->excludes(dot);
  command->callback([&] { inspect(options); });

  command = &add_command(app, options, "bench", "Time a model from host to host, replayed and as plain launches");
  add_model(*command, options);
  add_seed(*command, options);
  command->add_option("--runs", options.runs, "Timed runs of each kind (default: as many as take a second)")
      ->check(CLI::Range(1, kMaxRuns));
  command->add_flag("--profile", options.profile, "Show each kernel's time, and its floors in bytes and operations");
  command->add_option("--trace", options.trace_file, "Write each kernel's time and ONNX nodes there, for Perfetto")
      ->type_name("FILE");
  add_tune(*command, options);
  add_json(*command, options);
  command->callback([&] { bench(options); });

  command = &add_command(app, options, "warm-up", "Compile the kernels for a range of shapes into the disk cache");
  add_model(*command, options);
  add_json(*command, options);
  command->callback([&] { warm_up(options); });

  add_compile(app, options);
  add_cache(app, options);
}

void report(std::string_view message) {
  std::fprintf(stderr, "reprise: error: %s\n", printable_lines(message).c_str());
}

int execute(int argc, char** argv) {
  CLI::App app{"Runs ONNX models as replayed GPU graphs.", "reprise"};
  app.set_version_flag("--version", fmt::format("reprise {}", version()));
  app.require_subcommand(0, 1);
  Options options;
  int status = 0;
  add_device(app, options);
  add_commands(app, options, status);
  try {
    app.parse(argc, argv);
    // Checked last, so that a misspelt command is reported by name.
    if (app.get_subcommands().empty()) throw CLI::RequiredError{"A command"};
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    report(fmt::format("{} (see --help)", error.what()));
    return kUsageError;
  }
  return status;
}

}  // namespace
}  // namespace reprise::cli

int main(int argc, char** argv) {
  // A closed pipe or a file size limit then fails the write, which is reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = reprise::cli::execute(argc, argv);
    reprise::cli::flush_output();
    return status;
  } catch (const std::bad_alloc&) {
    reprise::cli::report("out of host memory");
  } catch (const std::exception& error) {
    reprise::cli::report(error.what());
  }
  return reprise::cli::kFailure;
}
