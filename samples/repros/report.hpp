#pragma once

#include <string>
#include <vector>

#include "samples/repros/runner.hpp"

namespace repro {

std::string list_line(const Repro& repro);

// The table comes in parts, so that each row can be shown as its repro ends.
std::string table_head(const Platform& platform);
std::string table_row(const Result& result);
std::string table_foot(const std::vector<Result>& results);

std::string json(const Platform& platform, const std::vector<Result>& results);
std::string junit(const Platform& platform, const std::vector<Result>& results);

}  // namespace repro
