#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/text.hpp"
#include "core/text.hpp"
#include "routing/hardware.hpp"

namespace reprise::cli {

void route(const Options& options) {
  const routing::Request request{.profile = routing::parse_profile(options.route_profile),
                                 .strict = options.strict,
                                 .model_arch = options.model_arch,
                                 .model_fw = options.model_fw,
                                 .overrides = routing::parse_rows(options.routes),
                                 .installed = options.installed};
  const routing::Hardware hardware =
      options.arch.empty() ? routing::find_hardware(options.device).hardware
                           : routing::Hardware{.architecture = normalised(options.arch) == "none" ? "" : options.arch};
  const routing::Route found = routing::route(hardware, request);
  if (options.json) return fmt::print("{}", route_json(found));
  const bool is_off = found.profile == routing::Profile::off;
  fmt::print("route:   {}{}\nreprise: {}{}\nreason:  {}\n", is_off ? "" : "RepriseExecutionProvider, ",
             fmt::join(found.next, ", "), name_of(found.profile),
             is_off ? " (custom operators run on its cpu device)" : "", printable_lines(found.reason));
}

}  // namespace reprise::cli
