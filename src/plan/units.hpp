#pragma once

#include "plan/program.hpp"

namespace reprise::plan {

/// One function of a translation unit, which must outlive this.
struct KernelText {
  const std::string* name;
  std::string_view text;
};
using Unit = std::vector<KernelText>;

/// What every translation unit for the same target starts with.
std::string_view headers_of(const compiler::TranslationUnit& unit);
Unit kernels_of(const compiler::TranslationUnit& unit);
std::string text_of(const Unit& unit);
/// Regroups kernels into as few units as keep `compilers` busy.
std::vector<Unit> deal_out(Unit all, std::size_t compilers);

}  // namespace reprise::plan
