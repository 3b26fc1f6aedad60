#pragma once

#include <algorithm>

#include "stages/rate_converter.hpp"

namespace audio {

/// Neighbouring stages that run at one rate. A swap keeps a stage in its section.
struct Section {
  std::size_t first;
  std::size_t end;
  std::shared_ptr<const Rig> rig;
  std::optional<RateConverter> converter{};  ///< None at the session's rate.

  /// How many samples its stages run in that replay, counted from the last reset.
  int samples_in(std::int64_t replay) const {
    if (!converter) return rig->block();
    return replay < 0 ? 0 : static_cast<int>(converter->samples_after(replay + 1) - converter->samples_after(replay));
  }
};

/// What stays the same for an engine's life.
struct Layout {
  std::shared_ptr<const Rig> rig;  ///< At the session's rate.
  std::vector<Section> sections{};

  const Section& section_of(std::size_t stage) const {
    return *std::ranges::find_if(sections, [&](const Section& section) { return stage < section.end; });
  }
};

}  // namespace audio
