#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "core/error.hpp"

namespace reprise {

/// Some editors start a UTF-8 file with this.
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

inline std::string_view text_of(std::span<const std::byte> bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Takes little-endian fields off the front of some bytes. Reading past their end throws invalid_argument.
class ByteReader {
 public:
  /// `what` names the file in messages.
  ByteReader(std::span<const std::byte> bytes, const char* what) noexcept : rest_{bytes}, what_{what} {}

  std::span<const std::byte> take(std::uint64_t size) {
    if (size > rest_.size()) fail_damaged();
    const auto taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  template <class T>
  T take() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  /// A reader that starts `offset` bytes further on.
  ByteReader at(std::uint64_t offset) const {
    ByteReader further = *this;
    further.take(offset);
    return further;
  }

  std::size_t left() const noexcept { return rest_.size(); }

  [[noreturn]] void fail_damaged() const { fail(ErrorCode::invalid_argument, "the {} is truncated or damaged", what_); }

 private:
  std::span<const std::byte> rest_;
  const char* what_;
};

}  // namespace reprise
