#pragma once

#include <exception>
#include <functional>

namespace reprise {

/// It is not an Error, so handlers that add a node's name or retry let it pass.
struct Cancelled : std::exception {
  const char* what() const noexcept override { return "the run was cancelled"; }
};

/// While this lives, long work on its thread polls `is_cancelled`, and throws Cancelled if it returns true.
class CancellationScope {
 public:
  explicit CancellationScope(std::function<bool()> is_cancelled);
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope();

 private:
  std::function<bool()> is_cancelled_;
  const std::function<bool()>* outer_;
};

/// Whether this thread is in such a scope.
bool is_cancellable();
void throw_if_cancelled();

}  // namespace reprise
