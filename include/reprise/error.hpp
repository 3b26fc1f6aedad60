#pragma once

#include <stdexcept>
#include <string>

namespace reprise {

enum class ErrorCode {
  invalid_argument,  ///< The caller's mistake: a wrong name, size, type or value.
  invalid_model,     ///< A file that is damaged or breaks its format's rules.
  unsupported,       ///< Valid, but uses a feature that Reprise lacks; the message names it.
  no_device,         ///< The device or compiler asked for is not there.
  io,                ///< A file could not be read or written.
  compilation,       ///< Kernel source did not compile; the message holds the compiler's log.
  out_of_memory,
  driver,    ///< A driver call failed; call() names it.
  internal,  ///< A fault in Reprise.
};

/// The one exception type that Reprise throws. what() is a whole message, with the call and the node in it.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::string call = {}, std::string node = {});

  ErrorCode code() const noexcept { return code_; }
  /// The driver call that failed, or empty.
  const std::string& call() const noexcept { return call_; }
  /// The ONNX node at fault, or empty.
  const std::string& node() const noexcept { return node_; }

 private:
  ErrorCode code_;
  std::string call_;
  std::string node_;
};

}  // namespace reprise
