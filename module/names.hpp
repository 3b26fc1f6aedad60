#pragma once

#include <string>
#include <string_view>

// Converts between the names that people write and mangled C++ symbols.
namespace reprise::names {

/// "dsp::gain<float>(float*)", or the symbol itself if it is not mangled.
std::string signature_of(const std::string& symbol);

/// Whether `name` is the kernel's signature, or that without its parameters, or without its template arguments too.
/// Spaces do not count.
bool is_name_of(std::string_view name, const std::string& symbol);

/// An expression for the address of the function, which chooses among its overloads.
std::string address_of(const std::string& symbol);

/// The symbol of the variable "taps" or "dsp::taps".
std::string variable_symbol(std::string_view name);

}  // namespace reprise::names
