#include "ir/library/sort.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/element_type.hpp"

namespace reprise::ir {
namespace {

template <class T>
std::uint64_t ordinal(T key, bool descending) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  Bits bits = 0;
  if constexpr (std::is_floating_point_v<T>) {
    const auto magnitude = std::bit_cast<Bits>(std::abs(key));
    bits = std::isnan(key) ? ~Bits{} : key < 0 ? kSign - 1 - magnitude : kSign + magnitude;
  } else if constexpr (std::is_integral_v<T>) {
    bits = static_cast<Bits>(std::int64_t{0} + key) + (std::is_signed_v<T> ? kSign : 0);
  } else {
    fail(ErrorCode::internal, "keys of a half type must be widened");
  }
  return descending ? ~bits : bits;
}

Tensor records_of(const Tensor& keys, std::int64_t words, bool descending) {
  const Shape& shape = keys.shape();
  Tensor records{ElementType::uint64, {shape[0], shape[1], words}};
  std::uint64_t* word = records.mutable_values<std::uint64_t>().data();
  visit_type(keys.type(), [&]<class T>(std::type_identity<T>) {
    const T* key = keys.values<T>().data();
    for (std::int64_t i = 0; i < shape[0] * shape[1]; ++i) {
      const auto position = static_cast<std::uint64_t>(i % shape[1]);
      if (words == 1) {
        *word++ = ordinal(*key++, descending) << 32 | position;
        continue;
      }
      for (std::int64_t w = 0; w < shape[2]; ++w) *word++ = ordinal(*key++, descending);
      *word++ = position;
    }
  });
  return records;
}

Tensor sort(const Node& node, const std::vector<Tensor>& operands) {
  const Shape shape = fixed(node.shape);
  using enum SortPass::Source;
  const SortPass pass = SortPass::of(node);
  const std::int64_t length = operands[0].shape()[1];
  const std::int64_t words = shape[2];
  const Tensor source =
      pass.source == records ? operands[0] : records_of(operands[0], words, pass.source == descending_keys);
  const std::uint64_t* const all = source.values<std::uint64_t>().data();
  Tensor result{node.type, shape};
  std::uint64_t* next = result.mutable_values<std::uint64_t>().data();
  std::vector<std::int64_t> order;
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    for (std::int64_t first = 0; first < length; first += pass.group) {
      order.resize(std::min(pass.group, length - first));
      std::iota(order.begin(), order.end(), row * length + first);
      std::ranges::sort(order, [&](std::int64_t a, std::int64_t b) {
        return std::lexicographical_compare(all + a * words, all + (a + 1) * words, all + b * words,
                                            all + (b + 1) * words);
      });
      order.resize(std::min(pass.keep, std::ssize(order)));
      for (const std::int64_t each : order) next = std::copy_n(all + each * words, words, next);
    }
  }
  return result;
}

}  // namespace

constinit const LibraryOp kSort{"sort", sort};

}  // namespace reprise::ir
