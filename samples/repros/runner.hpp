#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "driver/table.hpp"
#include "graph/repro/case.hpp"
#include "samples/repros/catalogue.hpp"

// Runs repros in forked processes. The caller must have one thread, and must never open a device itself.
namespace repro {

enum class Status { pass, fail, crash, hang, error, not_applicable, skipped };

struct Result {
  const Repro* repro = nullptr;
  Status status = Status::skipped;
  std::string message;
  /// All that the process printed, up to 64 KiB.
  std::string output;
  double seconds = 0;
};

struct Settings {
  /// As Device::open takes it; empty for the best.
  std::string device;
  /// For each process.
  std::chrono::duration<double> time_limit{60};
  /// Runs in the new process, before the repro. Tests inject faults with it.
  std::function<void(reprise::driver::Table&, reprise::driver::RtcTable&)> wrap;
};

struct Platform {
  std::string device;
  std::string name;
  std::string architecture;
  std::string driver;
};

/// Throws no_device with the reason if the device cannot be opened.
Platform describe(const Settings& settings);

Result run_isolated(const Repro& repro, const Settings& settings);
/// Compares an exported graph's replays with its plain launches. Whatever goes wrong in those is an `error`.
Result run_isolated(const exported::Case& graph, const Settings& settings);

/// Whether the driver showed a fault: `fail`, `crash` or `hang`.
bool is_fault(Status status);

}  // namespace repro
