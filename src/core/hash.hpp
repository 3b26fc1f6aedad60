#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace reprise {

/// 128 bits of XXH3: wide enough to stand for its input in a cache key.
struct Digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Digest&) const = default;
  std::string hex() const;
};

Digest digest_of(std::span<const std::byte> bytes);

/// Digests a sequence of fields. Lengths are included, so that ("ab", "c") and ("a", "bc") differ.
class Hasher {
 public:
  template <class T>
    requires std::has_unique_object_representations_v<T> && (!std::is_convertible_v<T, std::string_view>)
  Hasher& add(const T& value) {
    buffer_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  template <class T>
  Hasher& add(const std::vector<T>& values) {
    add(values.size());
    for (const T& value : values) add(value);
    return *this;
  }
  Hasher& add(std::string_view text) { return add(digest_of(std::as_bytes(std::span{text}))); }

  Digest digest() const { return digest_of(std::as_bytes(std::span{buffer_})); }

 private:
  std::string buffer_;
};

}  // namespace reprise
