#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "driver/cpu/abi.hpp"
#include "driver/cpu/chips.hpp"

namespace reprise::driver::cpu {

struct Function {
  const __reprise::CodeObject* code = nullptr;
  const __reprise::Kernel* kernel = nullptr;
  const Chip* chip = nullptr;
  // A code object of version 1 has neither.
  const char* signature = "";
  __reprise::Position** (*position)() = nullptr;
  /// Its last launch ended sooner than other threads could have woken to help.
  mutable std::atomic<bool> is_brief = false;
};

/// A loaded code object, which is a shared library. Each has variables of its own, even when loaded twice.
class Module {
 public:
  Module(std::span<const std::byte> image, const Chip& chip);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  /// By symbol.
  const std::map<std::string, Function>& functions() const noexcept { return functions_; }
  const std::map<std::string, std::span<std::byte>>& variables() const noexcept { return variables_; }

 private:
  class Mapping;

  std::unique_ptr<Mapping> mapping_;
  std::map<std::string, Function> functions_;
  std::map<std::string, std::span<std::byte>> variables_;
};

}  // namespace reprise::driver::cpu
