#include "reprise/dlpack.hpp"

#include <dlpack/dlpack.h>

#include <array>
#include <bit>
#include <cstdint>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "device/allocation.hpp"
#include "device/dlpack_types.hpp"

namespace reprise {
namespace {

constexpr std::uint8_t kBool = 6;     // kDLBool, from DLPack 0.8 on
constexpr std::uint8_t kFloat8 = 10;  // kDLFloat8_e4m3fn, from DLPack 1.1 on. The other three follow it.
constexpr int kMostAxes = 64;

struct TypeCode {
  ElementType type;
  std::uint8_t code;
};

constexpr std::array<TypeCode, 17> kTypeCodes{{
    {ElementType::float16, kDLFloat},
    {ElementType::float32, kDLFloat},
    {ElementType::float64, kDLFloat},
    {ElementType::bfloat16, kDLBfloat},
    {ElementType::int8, kDLInt},
    {ElementType::int16, kDLInt},
    {ElementType::int32, kDLInt},
    {ElementType::int64, kDLInt},
    {ElementType::uint8, kDLUInt},
    {ElementType::uint16, kDLUInt},
    {ElementType::uint32, kDLUInt},
    {ElementType::uint64, kDLUInt},
    {ElementType::boolean, kBool},
    {ElementType::float8e4m3fn, kFloat8},
    {ElementType::float8e4m3fnuz, kFloat8 + 1},
    {ElementType::float8e5m2, kFloat8 + 2},
    {ElementType::float8e5m2fnuz, kFloat8 + 3},
}};

ElementType element_type_from(DLDataType given) {
  for (const auto& [type, code] : kTypeCodes) {
    if (given.code == code && given.bits == 8 * bytes_of(type) && given.lanes == 1) return type;
  }
  fail(ErrorCode::unsupported, "the DLPack element type with code {}, {} bits and {} lanes is not supported",
       given.code, given.bits, given.lanes);
}

DLDevice place_of(const Device& device, bool is_pinned) {
  const int id = is_pinned ? 0 : detail::state_of(device).ordinal;
  if (device.info().provider == Provider::hip) return {is_pinned ? kDLROCMHost : kDLROCM, id};
  if (device.info().provider == Provider::cuda) return {is_pinned ? kDLCUDAHost : kDLCUDA, id};
  return {kDLCPU, 0};
}

/// What an exported tensor keeps alive.
struct Exported {
  DLManagedTensor managed{};
  Shape shape;
  Shape strides;
  std::shared_ptr<const void> elements;
};

DLManagedTensor* give_out(void* data, DLDevice place, ElementType type, const Shape& shape,
                          std::shared_ptr<const void> elements) {
  const DLDataType data_type = detail::data_type_of(type);
  auto* exported = new Exported{{}, shape, dense_strides(shape), std::move(elements)};
  exported->managed = {
      {data, place, static_cast<int>(shape.size()), data_type, exported->shape.data(), exported->strides.data(), 0},
      exported,
      [](DLManagedTensor* self) { delete static_cast<Exported*>(self->manager_ctx); }};
  return &exported->managed;
}

/// An imported tensor that has been validated.
struct Imported {
  explicit Imported(const DLManagedTensor* managed) {
    if (managed == nullptr) fail(ErrorCode::invalid_argument, "the DLPack tensor is null");
    const DLTensor& tensor = managed->dl_tensor;
    if (tensor.ndim < 0 || tensor.ndim > kMostAxes || (tensor.ndim > 0 && tensor.shape == nullptr)) {
      fail(ErrorCode::invalid_argument, "the DLPack tensor has no valid shape: {} axes, of at most {}", tensor.ndim,
           kMostAxes);
    }
    // Later versions of DLPack have device types beyond the range of this one's enumeration.
    place = std::bit_cast<std::array<int, 2>>(tensor.device);
    type = element_type_from(tensor.dtype);
    shape.assign(tensor.shape, tensor.shape + tensor.ndim);
    bytes = bytes_of(type, element_count(shape));
    if (bytes == 0) return;
    if (tensor.strides != nullptr) expect_dense(tensor.strides);
    if (tensor.data == nullptr) fail(ErrorCode::invalid_argument, "the DLPack tensor has elements but no data");
    data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
    if (reinterpret_cast<std::uintptr_t>(data) % bytes_of(type) != 0) {
      fail(ErrorCode::invalid_argument, "the DLPack tensor's data is not aligned for {}", name_of(type));
    }
  }

  void expect_dense(const std::int64_t* strides) const {
    const Shape dense = dense_strides(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1 || strides[axis] == dense[axis]) continue;
      fail(ErrorCode::unsupported, "the DLPack tensor of shape {} has the stride {} on axis {}; make it contiguous",
           to_string(shape), strides[axis], axis);
    }
  }

  bool is_on_host() const { return place[0] == kDLCPU || place[0] == kDLCUDAHost || place[0] == kDLROCMHost; }

  std::string place_name() const {
    if (place[0] == kDLROCM) return fmt::format("hip:{}", place[1]);
    if (place[0] == kDLCUDA) return fmt::format("cuda:{}", place[1]);
    return fmt::format("DLPack device type {}", place[0]);
  }

  std::array<int, 2> place{};  ///< The device's type and number.
  ElementType type{};
  Shape shape;
  std::size_t bytes = 0;
  std::byte* data = nullptr;
};

/// Calls a tensor's deleter. It takes ownership last, so that after an error the tensor is still the caller's.
struct Loan {
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
  }

  DLManagedTensor* managed = nullptr;
};

}  // namespace

DLDataType detail::data_type_of(ElementType type) {
  for (const auto& [known, code] : kTypeCodes) {
    if (known == type) return {code, static_cast<std::uint8_t>(8 * bytes_of(type)), 1};
  }
  fail(ErrorCode::unsupported, "DLPack has no element type for {}", name_of(type));
}

DLManagedTensor* to_dlpack(const Device& device, const DeviceTensor& tensor) {
  const auto& [memory, type, shape] = tensor;
  detail::expect_on(device, memory);
  if (const std::size_t bytes = bytes_of(type, element_count(shape)); bytes != memory.size_bytes()) {
    fail(ErrorCode::invalid_argument, "a {} tensor of shape {} takes {} bytes, but its memory has {}", name_of(type),
         to_string(shape), bytes, memory.size_bytes());
  }
  const bool is_pinned = memory.host_address() != nullptr;
  return give_out(is_pinned ? memory.host_address() : memory.device_address(), place_of(device, is_pinned), type, shape,
                  detail::Internal::state(memory));
}

DLManagedTensor* to_dlpack(Tensor tensor) {
  const auto kept = std::make_shared<Tensor>(std::move(tensor));
  return give_out(kept->mutable_bytes().data(), {kDLCPU, 0}, kept->type(), kept->shape(), kept);
}

DeviceTensor from_dlpack(const Device& device, DLManagedTensor* managed) {
  Imported tensor{managed};
  if (!tensor.is_on_host() && tensor.place != std::bit_cast<std::array<int, 2>>(place_of(device, false))) {
    fail(ErrorCode::invalid_argument, "a DLPack tensor on {} cannot be used on {}", tensor.place_name(),
         device.info().spec);
  }
  const auto loan = std::make_shared<Loan>();
  Memory memory = detail::borrow(device, tensor.data, tensor.bytes, loan);
  loan->managed = managed;
  return {std::move(memory), tensor.type, std::move(tensor.shape)};
}

Tensor from_dlpack(DLManagedTensor* managed) {
  Imported tensor{managed};
  if (!tensor.is_on_host()) {
    fail(ErrorCode::invalid_argument, "the DLPack tensor is on {}, not in host memory; import it with its device",
         tensor.place_name());
  }
  const auto loan = std::make_shared<Loan>();
  Tensor result{tensor.type, std::move(tensor.shape), {tensor.data, tensor.bytes}, loan};
  loan->managed = managed;
  return result;
}

}  // namespace reprise
