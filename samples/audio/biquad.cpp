// The designs are the bilinear transforms of Robert Bristow-Johnson's Audio EQ Cookbook.
#include "biquad.hpp"

#include <cmath>
#include <numbers>

namespace audio {
namespace {

using Polynomial = std::array<double, 3>;

Biquad normalised(const Polynomial& b, const Polynomial& a) {
  return {b[0] / a[0], b[1] / a[0], b[2] / a[0], a[1] / a[0], a[2] / a[0]};
}

/// The bilinear transform of p[0] + p[1] s + p[2] s², where s = 1 at the frequency whose tangent is `k`.
Polynomial digital(const Polynomial& p, double k) {
  return {p[0] * k * k + p[1] * k + p[2], 2 * (p[0] * k * k - p[2]), p[0] * k * k - p[1] * k + p[2]};
}

Biquad designed(const Field& section, int rate) {
  const std::string type =
      section["type"].choice({"lowpass", "highpass", "bandpass", "notch", "allpass", "peak", "lowshelf", "highshelf"});
  const bool has_gain = type == "peak" || type.ends_with("shelf");
  has_gain ? section.allow({"type", "hz", "q", "db"}) : section.allow({"type", "hz", "q"});
  const double hz = section["hz"].number(0.1, 1e6);
  if (hz >= rate / 2.0) section["hz"].refuse(fmt::format("{} Hz is not below half the rate of {} Hz", hz, rate));
  const double width = 1 / section.number_or("q", 1 / std::numbers::sqrt2, 0.01, 1000);
  const double a = has_gain ? std::pow(10, section["db"].number(-60, 60) / 40) : 1;
  const auto section_of = [k = std::tan(std::numbers::pi * hz / rate)](const Polynomial& top,
                                                                       const Polynomial& bottom) {
    return normalised(digital(top, k), digital(bottom, k));
  };
  const double slope = std::sqrt(a) * width;
  if (type == "peak") return section_of({1, a * width, 1}, {1, width / a, 1});
  if (type == "lowshelf") return section_of({a * a, a * slope, a}, {1, slope, a});
  if (type == "highshelf") return section_of({a, a * slope, a * a}, {a, slope, 1});
  const Polynomial top = type == "lowpass"    ? Polynomial{1, 0, 0}
                         : type == "highpass" ? Polynomial{0, 0, 1}
                         : type == "bandpass" ? Polynomial{0, width, 0}
                         : type == "notch"    ? Polynomial{1, 0, 1}
                                              : Polynomial{1, -width, 1};
  return section_of(top, {1, width, 1});
}

Polynomial polynomial_of(const Field& list) {
  const std::vector<Field> items = list.items(3, 3);
  return {items[0].number(-1e9, 1e9), items[1].number(-1e9, 1e9), items[2].number(-1e9, 1e9)};
}

}  // namespace

Biquad parse_biquad(const Field& section, int rate) {
  const bool is_raw = section.has("a") || section.has("b");
  if (is_raw) section.allow({"b", "a"});
  const Biquad biquad =
      is_raw ? normalised(polynomial_of(section["b"]), polynomial_of(section["a"])) : designed(section, rate);
  const auto [b0, b1, b2, a1, a2] = biquad;
  // The stability triangle of (a1, a2) is convex, so a ramp between two stable sections stays stable.
  if (!(a2 < 1 && std::abs(a1) < 1 + a2))
    (is_raw ? section["a"] : section).refuse("the filter is unstable: a pole lies on or outside the unit circle");
  return biquad;
}

}  // namespace audio
