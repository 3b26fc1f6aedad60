#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reprise/model.hpp"

/// A command prints its result to standard output and its notes to the log, and throws if it cannot do its job.
namespace reprise::cli {

/// The command line. Each command reads the fields that it offers.
struct Options {
  std::string device;
  std::string arch;
  std::string model;
  std::vector<std::string> inputs;  ///< Each NAME=FILE.
  std::vector<std::string> shapes;  ///< Each NAME=1x128, or NAME=1..8x4..512.
  std::vector<std::string> state;   ///< Each OUTPUT=INPUT.
  std::vector<std::string> defines;
  std::vector<std::string> include_folders;
  std::vector<std::string> instances;
  std::int64_t most_data_size = 0;
  std::uint32_t seed = 0;
  std::string output_folder;
  std::vector<std::string> case_folders;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<int> runs;
  bool tf32 = false;
  Precision precision = Precision::fp32;
  bool reports_error = false;
  bool untuned = false;
  std::string tuning_file;
  std::vector<std::string> choices;  ///< Each SUBJECT=OPTION.
  Limits limits;
  bool tune = false;
  double tune_seconds = 60;
  bool verbose = false;
  std::string route_profile = "auto";
  std::string model_arch;
  std::string model_fw;
  std::string routes;
  std::optional<std::vector<std::string>> installed;
  bool strict = false;
  bool profile = false;
  std::string trace_file;
  bool clear_tuning = false;
  bool json = false;
  bool dot = false;
  bool source = false;
};

inline Device open_device(const Options& options) {
  return options.device.empty() ? Device::best() : Device::open(options.device);
}

void devices(const Options& options);
void list_operators();
void route(const Options& options);
void run(const Options& options);
/// False if a case failed, or if none passed.
bool check(const Options& options);
void inspect(const Options& options);
void bench(const Options& options);
void warm_up(const Options& options);
void compile(const Options& options);
/// By its extension.
bool is_kernel_source(const std::string& path);
/// `model` is the source, and `output_folder` the code object's file.
void compile_kernels(const Options& options);
void show_cache(const Options& options);
void clear_cache(const Options& options);

}  // namespace reprise::cli
