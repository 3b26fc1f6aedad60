#pragma once

#include <cstddef>
#include <span>

#include "ir/program.hpp"

/// Vectorised host arithmetic on arrays of float32, float16 and bfloat16, all computed as float.
namespace reprise::ir::host {

void read_floats(ElementType type, const std::byte* from, std::span<float> to);
void write_floats(ElementType type, std::span<const float> from, std::byte* to);

/// Whether combine() supports the function.
bool is_arithmetic(Function function);
/// a = function(a, b), for each element.
void combine(Function function, std::span<float> a, const float* b);
/// These two accumulate in float64.
double sum_of(std::span<const float> values);
double sum_of_products(std::span<const float> a, const float* b);

}  // namespace reprise::ir::host
