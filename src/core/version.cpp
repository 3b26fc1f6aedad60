#include "reprise/version.hpp"

namespace reprise {

std::string_view version() noexcept { return REPRISE_VERSION; }

}  // namespace reprise
