#pragma once

#include <functional>
#include <string_view>

namespace reprise::cli {

/// A bar on standard error, if that is a terminal. It is erased at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Takes the part that is done. Empty if there is no terminal.
  const std::function<void(double)>& draw() const { return draw_; }

 private:
  std::function<void(double)> draw_;
};

}  // namespace reprise::cli
