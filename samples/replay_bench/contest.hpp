#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "reprise/graph.hpp"

namespace reprise::bench {

/// The device objects that all ways of a case share, so that only their calls differ.
struct Rig {
  explicit Rig(const Device& on);

  /// A new array that holds zeros.
  Buffer<unsigned> zeros(std::size_t count) const;
  std::vector<unsigned> read(const Array<unsigned>& array) const;

  Device device;
  Stream stream;
  Module module;
  Kernel<unsigned*, unsigned> add;
  Kernel<unsigned*, const unsigned*> add_from;
  Kernel<const unsigned*, unsigned*> twice;
};

/// One way to do a case's work.
struct Way {
  std::string name;
  /// Timed. It returns when the work has finished.
  std::function<void(std::size_t round)> run;
  /// Not timed, and optional: before and after each run.
  std::function<void()> before, after;
};

/// The ways of one case. They run in shuffled order, so that drift in clock speed and load affects all equally.
struct Contest {
  std::vector<Way> ways;
  /// Throws unless memory holds the result that all the runs together should have left.
  std::function<void()> verify;
};

/// The time of one way over that of another.
struct Ratio {
  std::string label;
  std::string numerator, denominator;
  std::optional<double> at_most, at_least;
};

struct Case {
  std::string name;
  std::function<Contest(const Rig&)> set_up;
  int rounds = 0;
  /// Timed runs in each turn. Several follow an untimed one, as replays in a loop would.
  int burst = 1;
  std::vector<Ratio> ratios;
  /// The way whose time is the benchmark's.
  std::string reported = "reprise";
};

/// With `is_smoke`, only small sizes.
std::vector<Case> graph_cases(bool is_smoke);
std::vector<Case> transfer_cases(bool is_smoke);
/// The graph that export_repro wrote to this folder. Throws if that is damaged.
Case exported_case(const std::string& folder);

/// Throws unless `is_right`.
void require(bool is_right, const char* what);

}  // namespace reprise::bench
