#pragma once

#include <string>
#include <vector>

namespace reprise::driver::cpu {

struct Finished {
  bool succeeded = false;
  std::string output;  ///< Standard output and standard error together.
};

/// Runs a program from PATH, with no shell. `variable`, as NAME=VALUE, replaces ours of that name. Throws no_device if
/// it cannot be started.
Finished run_process(const std::vector<std::string>& command, std::string variable = {});

}  // namespace reprise::driver::cpu
