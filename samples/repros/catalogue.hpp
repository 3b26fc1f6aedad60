#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace repro {

enum class Kind {
  ordinary,
  risky,         ///< Fills the device's memory, or is known to crash. Runs only when asked for.
  intermittent,  ///< Shows in only some processes, so it runs in several.
};

struct Repro {
  std::string_view name;
  Kind kind;
  std::string_view title;
  std::string_view link;
  void (*reproduce)();

  int processes() const noexcept { return kind == Kind::intermittent ? 20 : 1; }
};

const std::vector<Repro>& catalogue();

/// The text of a program that needs only ROCm.
std::string stand_alone(const Repro& repro);

}  // namespace repro
