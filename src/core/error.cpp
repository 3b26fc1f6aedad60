#include "reprise/error.hpp"

#include <utility>

namespace reprise {

Error::Error(ErrorCode code, const std::string& message, std::string call, std::string node)
    : std::runtime_error{message}, code_{code}, call_{std::move(call)}, node_{std::move(node)} {}

}  // namespace reprise
