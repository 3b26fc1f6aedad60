#include "cli/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string>

namespace reprise::cli {

ProgressBar::ProgressBar(std::string_view label) {
  if (::isatty(STDERR_FILENO) == 0) return;
  // The cursor stays at the start of the line, so that a warning takes the bar's place.
  draw_ = [name = std::string{label}](double fraction) {
    constexpr std::size_t kWidth = 30;
    const auto full = static_cast<std::size_t>(fraction * kWidth);
    fmt::print(stderr, "{} [{:<{}}] {:3.0f}%\r", name, std::string(full, '#'), kWidth, 100 * fraction);
  };
}

ProgressBar::~ProgressBar() {
  if (draw_) std::fputs("\033[K", stderr);
}

}  // namespace reprise::cli
