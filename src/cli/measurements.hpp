#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/timing.hpp"
#include "compiler/schedule/schedule.hpp"
#include "reprise/session.hpp"
#include "runtime/footprint.hpp"

namespace reprise::cli {

struct Profile {
  struct Step {
    std::string kind;
    std::vector<std::string> nodes;
    Geometry geometry;
    compiler::Work work;
    std::size_t segment = 0;
    std::size_t repeats = 1;  ///< In one run. The times are for one of them.
    double microseconds = 0;
    double bytes_floor = 0;                  ///< In microseconds.
    std::optional<double> operations_floor;  ///< Likewise, where the device's peak is known.
  };

  double bytes_per_microsecond = 0;
  std::vector<Step> steps;
};

/// Runs at random shapes of a range.
struct RangeLatency {
  std::size_t plans = 0;
  Latency new_shape;   ///< Resizing, and a replay.
  Latency same_shape;  ///< The replay after that.
};

/// What `reprise bench` finds.
struct Measurements {
  DeviceInfo device;
  std::size_t kernels = 0;
  double first_result_ms = 0;
  Latency replay;
  Latency launch;
  std::optional<double> device_us;  ///< These two only for fixed shapes without cuts.
  std::optional<double> device_without_copies_us;
  runtime::Footprint memory;
  std::optional<RangeLatency> range;
  std::optional<Profile> profile;
  std::optional<TuneReport> tuning;
};

Profile profile_of(const Plan& plan);
void print_profile(const Profile& profile);
/// The steps end to end, for Perfetto.
void write_trace(const Profile& profile, const std::filesystem::path& path);

}  // namespace reprise::cli
