#pragma once

#include <cstddef>
#include <span>

#include "ir/program.hpp"

/// Runs of float32, float16 and bfloat16 as floats, with vector instructions.
namespace reprise::ir::host {

void read_floats(ElementType type, const std::byte* from, std::span<float> to);
void write_floats(ElementType type, std::span<const float> from, std::byte* to);

/// Whether combine takes the function.
bool is_arithmetic(Function function);
/// a = function(a, b), for each element.
void combine(Function function, std::span<float> a, const float* b);
/// In float64.
double sum_of(std::span<const float> values);
double sum_of_products(std::span<const float> a, const float* b);

}  // namespace reprise::ir::host
