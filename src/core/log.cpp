#include "core/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cstdlib>

#include "core/printable.hpp"

namespace reprise::log {
namespace {

// Unregistered, so that a host program's spdlog set-up is untouched; never destroyed, so that it works at exit.
spdlog::logger& logger() {
  static spdlog::logger* const instance = [] {
    auto* created = new spdlog::logger{"reprise", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
    created->set_pattern("%n: %l: %v");
    const char* level = std::getenv("REPRISE_LOG");
    if (level != nullptr && *level != '\0') created->set_level(spdlog::level::from_str(level));
    return created;
  }();
  return *instance;
}

spdlog::level::level_enum native(Level level) {
  if (level == Level::debug) return spdlog::level::debug;
  return level == Level::info ? spdlog::level::info : spdlog::level::warn;
}

}  // namespace

bool enabled(Level level) { return logger().should_log(native(level)); }

void write(Level level, std::string_view message) {
  if (!enabled(level)) return;
  const std::string text = printable_lines(message);
  logger().log(native(level), spdlog::string_view_t{text.data(), text.size()});
}

}  // namespace reprise::log
