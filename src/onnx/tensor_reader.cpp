#include "onnx/tensor_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "core/limits.hpp"
#include "core/shape.hpp"
#include "onnx/element_type.hpp"

namespace reprise::onnx {
namespace {

namespace fs = std::filesystem;
using namespace wire;

struct Fields {
  std::string name;
  Shape shape;
  std::int64_t type = 0;
  std::optional<std::span<const std::byte>> raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<std::int64_t> integers;  ///< Also the bits of half-precision floats.
  std::map<std::string, std::string> external;
  bool is_external = false;
};

std::pair<std::string, std::string> read_entry(Message message) {
  std::pair<std::string, std::string> entry;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): entry.first = message.get_string(); break;
      case bytes(2): entry.second = message.get_string(); break;
      default: message.skip();
    }
  }
  return entry;
}

Fields read_fields(Message message) {
  Fields fields;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): fields.shape.push_back(message.get_int64()); break;
      case bytes(1): append(fields.shape, message.get_packed_int64()); break;
      case varint(2): fields.type = message.get_int64(); break;
      case fixed32(4): fields.floats.push_back(message.get_float()); break;
      case bytes(4): append(fields.floats, message.get_packed_float()); break;
      case varint(5):
      case varint(7):
      case varint(11): fields.integers.push_back(message.get_int64()); break;
      case bytes(5):
      case bytes(7):
      case bytes(11): append(fields.integers, message.get_packed_int64()); break;
      case bytes(8): fields.name = message.get_string(); break;
      case bytes(9): {
        const protozero::data_view raw = message.get_view();
        fields.raw = std::as_bytes(std::span{raw.data(), raw.size()});
        break;
      }
      case fixed64(10): fields.doubles.push_back(message.get_double()); break;
      case bytes(10): append(fields.doubles, message.get_packed_double()); break;
      case bytes(13): fields.external.insert(read_entry(message.get_message())); break;
      case varint(14): fields.is_external = message.get_int64() == 1; break;
      default: message.skip();
    }
  }
  return fields;
}

/// Avoids a copy if the bytes are aligned and have an owner that keeps them alive.
Tensor from_bytes(ElementType type, const Shape& shape, const SharedBytes& data) {
  const bool aligned = reinterpret_cast<std::uintptr_t>(data.bytes.data()) % bytes_of(type) == 0;
  if (aligned && data.owner && type != ElementType::boolean) return {type, shape, data.bytes, data.owner};
  Tensor tensor{type, shape};
  if (type == ElementType::boolean) {
    std::ranges::transform(data.bytes, tensor.mutable_values<bool>().begin(),
                           [](std::byte b) { return b != std::byte{}; });
  } else {
    std::ranges::copy(data.bytes, tensor.mutable_bytes().begin());
  }
  return tensor;
}

/// The bytes of whichever list of numbers `type` is stored in.
std::vector<std::byte> typed_bytes(const Fields& fields, ElementType type) {
  if (type == ElementType::float32 || type == ElementType::float64) {
    const auto all = type == ElementType::float32 ? std::as_bytes(std::span{fields.floats})
                                                  : std::as_bytes(std::span{fields.doubles});
    return {all.begin(), all.end()};
  }
  const std::size_t width = bytes_of(type);
  std::vector<std::byte> result(fields.integers.size() * width);
  for (std::size_t i = 0; i < fields.integers.size(); ++i) std::memcpy(&result[i * width], &fields.integers[i], width);
  return result;
}

std::optional<std::size_t> number_at(const std::map<std::string, std::string>& keys, const std::string& key,
                                     std::string_view what) {
  const auto entry = keys.find(key);
  if (entry == keys.end()) return std::nullopt;
  const std::string& text = entry->second;
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) {
    fail(ErrorCode::invalid_model, "the external data of {} has the {} '{}', which is not a count of bytes", what, key,
         text);
  }
  return number;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

void reject_lfs_pointer(std::span<const std::byte> bytes, std::string_view what) {
  const std::string_view text{reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  if (text.starts_with("version https://git-lfs")) {
    fail(ErrorCode::invalid_model, "{} is a Git LFS pointer, not the data itself; fetch that with 'git lfs pull'",
         what);
  }
}

const SharedBytes& TensorReader::external_file(const std::string& location, std::string_view what) {
  if (const auto known = external_files_.find(location); known != external_files_.end()) return known->second;
  if (!path_) fail(ErrorCode::invalid_model, "{} has external data, so the model must be loaded from its file", what);
  if (location.empty() || location.find('\0') != std::string::npos)
    fail(ErrorCode::invalid_model, "the external data of {} names no file", what);
  const fs::path folder = fs::absolute(*path_).parent_path();
  // Symbolic links are fully resolved only in a path that exists, so "absent/../link" must not be accepted as "link".
  const bool exists = fs::exists(folder / location);
  const fs::path file = exists ? fs::canonical(folder / location) : fs::weakly_canonical(folder / location);
  // In a download cache, the model and its data may both be symbolic links into one other folder. Allow that folder
  // too.
  if (!is_inside(file, fs::canonical(folder)) && !is_inside(file, fs::canonical(*path_).parent_path())) {
    fail(ErrorCode::invalid_model, "the external data '{}' of {} lies outside the model's folder, at '{}'", location,
         what, file.string());
  }
  if (!exists) {
    fail(ErrorCode::io, "the external data '{}' of {} is missing; it belongs in '{}'", location, what, folder.string());
  }
  const SharedBytes kept = keep_file(file, watched_);
  reject_lfs_pointer(kept.bytes, fmt::format("the external data '{}'", location));
  return external_files_[location] = kept;
}

SharedBytes TensorReader::external_bytes(const std::map<std::string, std::string>& keys, std::size_t size,
                                         std::string_view what) {
  const std::string location = keys.contains("location") ? keys.at("location") : "";
  const SharedBytes& file = external_file(location, what);
  const std::size_t offset = number_at(keys, "offset", what).value_or(0);
  const std::size_t length = number_at(keys, "length", what).value_or(size);
  if (offset > file.bytes.size() || length > file.bytes.size() - offset) {
    fail(ErrorCode::invalid_model,
         "the external data '{}' is too short: it has {} bytes, and {} takes {} from offset {}", location,
         file.bytes.size(), what, length, offset);
  }
  return {file.bytes.subspan(offset, length), file.owner};
}

NamedTensor TensorReader::read(Message message) {
  const Fields fields = read_fields(message);
  const std::string what = fields.name.empty() ? "a tensor" : fmt::format("tensor '{}'", fields.name);
  const ElementType type = element_type_from(fields.type, what);
  check_limit(limits_, &Limits::rank, fields.shape.size(), "{} has {} axes", what, fields.shape.size());
  std::size_t size = 0;
  try {
    size = bytes_of(type, element_count(fields.shape));
  } catch (const Error& error) {
    fail(ErrorCode::invalid_model, "{}: {}", what, error.what());
  }
  const std::vector<std::byte> listed = typed_bytes(fields, type);
  SharedBytes data{listed, nullptr};
  if (fields.is_external) {
    data = external_bytes(fields.external, size, what);
  } else if (fields.raw && listed.empty()) {
    data = {*fields.raw, owner_};
  }
  if (data.bytes.size() != size) {
    fail(ErrorCode::invalid_model, "{} is {} {} and takes {} bytes, but holds {}", what, name_of(type),
         to_string(fields.shape), size, data.bytes.size());
  }
  check_limit(limits_, &Limits::tensor_bytes, size, "{} takes {} bytes", what, size);
  return {fields.name, from_bytes(type, fields.shape, data)};
}

}  // namespace reprise::onnx
