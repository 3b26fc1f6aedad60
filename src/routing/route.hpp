#pragma once

#include "routing/rows.hpp"

/// Decides whether Reprise takes an ONNX Runtime session's operators, and who comes after it.
namespace reprise::routing {

struct Hardware {
  std::string architecture;  ///< "gfx1100" or "sm_90"; "cpu" if that device was asked for; empty without a GPU.
  std::string name;          ///< The product's, if it is known.
  std::string obstacle;      ///< Why it cannot be used on this machine, or why there is none.
};

struct Request {
  Profile profile = Profile::automatic;
  bool strict = false;
  std::string model_arch;
  std::string model_fw;
  std::vector<Row> overrides;
  /// ONNX Runtime's providers. Without the list, all count as installed.
  std::optional<std::vector<std::string>> installed;
};

struct Route {
  /// Never `automatic`. With `off`, Reprise takes only its custom operators, on the cpu device.
  Profile profile = Profile::off;
  bool lacks_device = false;      ///< Reprise is off because there is no usable device.
  std::vector<std::string> next;  ///< The CPU provider is last.
  std::string reason;
};

/// A pure function of its arguments. Throws no_device for a strict request without a usable device.
Route route(const Hardware& hardware, const Request& request);

}  // namespace reprise::routing
