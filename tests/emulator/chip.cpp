#include "tests/emulator/chip.hpp"

#include <cstdio>
#include <cstdlib>

namespace emulator {
namespace {

constexpr Chip kChips[] = {
    {"gfx90a", Family::cdna, 104},         // Instinct MI210
    {"gfx942", Family::cdna, 304},         // Instinct MI300X
    {"gfx1100", Family::rdna3, 96},        // Radeon RX 7900 XTX
    {"gfx1151", Family::rdna3, 40, true},  // Ryzen AI Max+ 395
    {"gfx1201", Family::rdna4, 64},        // Radeon RX 9070 XT
};

const Chip& named_chip() {
  const char* name = std::getenv("REPRISE_EMULATOR_CHIP");
  std::string known;
  for (const Chip& candidate : kChips) {
    if (name != nullptr && candidate.name == name) return candidate;
    known += fmt::format(" {}", candidate.name);
  }
  die("REPRISE_EMULATOR_CHIP must be one of" + known);
}

}  // namespace

const Chip& chip() {
  static const Chip& chosen = named_chip();
  return chosen;
}

void die(std::string_view message) {
  std::fflush(stdout);
  fmt::print(stderr, "emulator: {}\n", message);
  std::_Exit(70);
}

}  // namespace emulator
