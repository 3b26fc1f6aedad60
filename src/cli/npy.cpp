#include "cli/npy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "cli/elements.hpp"
#include "core/element_type.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/nibbles.hpp"
#include "core/shape.hpp"

namespace reprise::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kDataAlignment = 64;
constexpr std::size_t kMaxRank = 64;  // NumPy's own.

struct TypeCode {
  std::string_view code;
  ElementType type;
};

constexpr std::array<TypeCode, 12> kTypeCodes{{
    {"f2", ElementType::float16},
    {"f4", ElementType::float32},
    {"f8", ElementType::float64},
    {"b1", ElementType::boolean},
    {"i1", ElementType::int8},
    {"i2", ElementType::int16},
    {"i4", ElementType::int32},
    {"i8", ElementType::int64},
    {"u1", ElementType::uint8},
    {"u2", ElementType::uint16},
    {"u4", ElementType::uint32},
    {"u8", ElementType::uint64},
}};

struct Layout {
  ElementType type = ElementType::float32;
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
};

[[noreturn]] void reject(std::string_view cause) { fail(ErrorCode::invalid_argument, "{}", cause); }

/// Removes and returns the first `count` bytes.
std::string_view take(std::string_view& rest, std::size_t count) {
  if (rest.size() < count) reject("it ends inside its header");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

/// The header is a Python dictionary. Without its blanks, and with one kind of quote, it can be searched.
std::string take_header(std::string_view& rest) {
  if (rest.starts_with("PK")) reject("it is an archive (.npz or PyTorch); save the one array with numpy.save");
  if (!rest.starts_with(kMagic)) reject("it is not a .npy file; save the array with numpy.save");
  const int major = static_cast<unsigned char>(take(rest, kMagic.size() + 2)[kMagic.size()]);
  if (major < 1 || major > 3) reject(fmt::format("it has format {}, and only 1 to 3 are known", major));
  const std::string_view length_bytes = take(rest, major == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  std::string header{take(rest, length)};
  std::erase(header, ' ');
  std::ranges::replace(header, '"', '\'');
  return header;
}

/// The header from this key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::string label = fmt::format("'{}':", key);
  const std::size_t position = header.find(label);
  if (position == std::string_view::npos) reject(fmt::format("its header has no '{}'", key));
  return header.substr(position + label.size());
}

Shape parse_shape(std::string_view text) {
  constexpr std::string_view kDamaged = "the shape in its header is damaged";
  if (!text.starts_with('(')) reject(kDamaged);
  text.remove_prefix(1);
  Shape shape;
  while (!text.starts_with(')')) {
    if (shape.size() == kMaxRank) reject(fmt::format("its shape has more than {} axes", kMaxRank));
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc{}) reject(kDamaged);
    text.remove_prefix(end - text.data());
    if (text.starts_with('L')) text.remove_prefix(1);  // Python 2's long integers
    if (text.starts_with(',')) text.remove_prefix(1);
  }
  return shape;
}

Layout parse_header(std::string_view header) {
  std::string_view descr = value_of(header, "descr");
  if (!descr.starts_with('\'')) reject("it holds records; save one numeric array");
  constexpr std::size_t kLongestType = 32;
  descr = descr.substr(1, std::min(descr.find('\'', 1) - 1, kLongestType));
  const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  const auto* known = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (known == kTypeCodes.end()) reject(fmt::format("its type '{}' is no float, integer or bool of ONNX", descr));
  const std::string_view order = value_of(header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) reject("the order in its header is damaged");
  return {known->type, parse_shape(value_of(header, "shape")), descr.starts_with('>'), order.starts_with("True")};
}

void copy_from_fortran_order(std::string_view data, Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const Shape strides = dense_strides(shape);
  const std::size_t width = bytes_of(tensor.type());
  std::byte* const elements = tensor.mutable_bytes().data();
  for (std::size_t from = 0; from < tensor.size(); ++from) {
    std::size_t to = 0;
    for (std::size_t axis = 0, rest = from; rest != 0; rest /= shape[axis++]) to += rest % shape[axis] * strides[axis];
    std::memcpy(elements + to * width, data.data() + from * width, width);
  }
}

Tensor widened(const Tensor& tensor) {
  Tensor wide{ElementType::float32, tensor.shape()};
  std::ranges::transform(tensor.values<BFloat16>(), wide.mutable_values<float>().begin(),
                         [](BFloat16 value) { return static_cast<float>(value); });
  return wide;
}

}  // namespace

Tensor from_npy(std::string_view file) {
  std::string_view rest = file;
  const Layout layout = parse_header(take_header(rest));
  const std::size_t expected = bytes_of(layout.type, element_count(layout.shape));
  if (rest.size() != expected) {
    reject(fmt::format("its header says {}, which takes {} bytes, but {} follow",
                       type_and_shape(layout.type, layout.shape), expected, rest.size()));
  }
  Tensor tensor{layout.type, layout.shape};
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  if (layout.fortran_order) {
    copy_from_fortran_order(rest, tensor);
  } else {
    std::memcpy(bytes.data(), rest.data(), rest.size());
  }
  if (layout.big_endian) {
    const std::size_t width = bytes_of(layout.type);
    for (std::size_t at = 0; at < bytes.size(); at += width) std::ranges::reverse(bytes.subspan(at, width));
  }
  if (layout.type == ElementType::boolean) {
    for (std::byte& value : bytes) value = std::min(value, std::byte{1});
  }
  return tensor;
}

Tensor read_npy(const std::filesystem::path& path) {
  const SharedBytes file = map_file(path);
  try {
    return from_npy({reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()});
  } catch (const Error& error) {
    fail(error.code(), "cannot read '{}': {}", path.string(), error.what());
  }
}

std::string to_npy(const Tensor& tensor) {
  if (tensor.type() == ElementType::bfloat16) return to_npy(widened(tensor));
  if (is_packed_type(tensor.type())) return to_npy(unpacked(tensor));
  std::string extents;
  for (const std::int64_t extent : tensor.shape()) extents += fmt::format("{},", extent);
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}",
                                   std::ranges::find(kTypeCodes, tensor.type(), &TypeCode::type)->code, extents);
  constexpr std::int64_t kPrefix = kMagic.size() + 4;  // Then come the version and the header's length.
  header.resize(round_up(kPrefix + std::ssize(header) + 1, kDataAlignment) - kPrefix, ' ');
  header.back() = '\n';

  std::string file{kMagic};
  file += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  file += header;
  file.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  return file;
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const std::string file = to_npy(tensor);
  write_file(path, std::as_bytes(std::span{file}));
}

}  // namespace reprise::cli
