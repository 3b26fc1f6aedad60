#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Where vendors' libraries may be installed. Nothing here loads one.
namespace reprise::driver {

using Paths = std::vector<std::string>;

/// Empty if it is not set.
std::string variable(const char* name);

/// The files of the process's program and shared libraries.
Paths loaded_files();

/// The entries of `folder` whose names begin with `prefix`, the highest version first.
Paths entries_of(const std::string& folder, std::string_view prefix);

/// The folders of Python packages that the process has loaded code from, such as the one that holds Reprise's wheel.
Paths packages_in_use();
/// Those of PYTHONPATH, and of the active virtual or conda environment.
Paths packages_of_environment();

/// Adds each of `packages`' subfolders that exists and is not in `folders` yet.
void add_wheels(Paths& folders, const Paths& packages, const Paths& subfolders);

}  // namespace reprise::driver
