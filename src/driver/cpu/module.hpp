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
  /// On the plain device, `__shared__` variables count against no limit.
  std::size_t limited_shared_bytes() const noexcept { return is_posed(*chip) ? static_shared_bytes : 0; }

  std::string symbol;
  std::size_t static_shared_bytes = 0;
  const __reprise::CodeObject* code = nullptr;
  const __reprise::Kernel* kernel = nullptr;
  const Chip* chip = nullptr;
  // Code objects of ABI version 1 lack these two.
  const char* signature = "";
  __reprise::Position** (*position)() = nullptr;
  /// The last launch was too short for worker threads to wake up and help.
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
