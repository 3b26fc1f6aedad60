#pragma once

#include <string_view>

#include "lowering/call.hpp"
#include "lowering/operator_table.hpp"

namespace reprise::ops {

// Operators are written in the engine's terms: Call, Expr, Results and the functions on them.
using namespace lowering;

// The usual values of Operator::types.
inline constexpr std::string_view kBool = "bool";
inline constexpr std::string_view kBytes = "i8,u8";
inline constexpr std::string_view kNarrowFloats = "f16,bf16,f32";
inline constexpr std::string_view kFloats = "f16,bf16,f32,f64";
inline constexpr std::string_view kIntegers = "i8,i16,i32,i64,u8,u16,u32,u64";
inline constexpr std::string_view kSigned = "f16,bf16,f32,f64,i8,i16,i32,i64";
inline constexpr std::string_view kWideNumbers = "f16,bf16,f32,f64,i32,i64,u32,u64";
inline constexpr std::string_view kOldNumbers = "f16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64";
inline constexpr std::string_view kNumbers = "f16,bf16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64";
inline constexpr std::string_view kAll = "f16,bf16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64,bool";
inline constexpr std::string_view kAllAndFloat8 = "f16,bf16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64,bool,f8";
inline constexpr std::string_view kAllAndPacked = "f16,bf16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64,bool,i4,u4,f8";

}  // namespace reprise::ops
