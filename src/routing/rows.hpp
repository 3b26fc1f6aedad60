#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::routing {

enum class Profile { automatic, graph, eager, off };

std::string_view name_of(Profile profile);
/// Ignores letter case. The error for an unknown name lists the profiles.
Profile parse_profile(std::string_view text);

// ONNX Runtime's names.
inline constexpr std::string_view kMigraphx = "MIGraphXExecutionProvider";
inline constexpr std::string_view kDirectml = "DmlExecutionProvider";
inline constexpr std::string_view kCuda = "CUDAExecutionProvider";
inline constexpr std::string_view kCpu = "CPUExecutionProvider";

/// A row of the routing table. An empty condition matches anything.
struct Row {
  std::string architecture;  ///< A prefix.
  int least_generation = 0;  ///< Of an AMD GPU: 11 for gfx1100.
  std::string model_arch;
  std::string model_fw;

  std::optional<Profile> profile;  ///< What `auto` stands for.
  std::string_view next;           ///< The provider after Reprise. Empty leaves that to a later row.
  std::string reason;
};

/// "ARCH[/MODEL_ARCH[/MODEL_FW]]=TARGET[+TARGET]", with semicolons, commas or line ends between.
std::vector<Row> parse_rows(std::string_view text);

}  // namespace reprise::routing
