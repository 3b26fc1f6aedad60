#include "driver/cpu/shared_memory.hpp"

#include <set>

namespace reprise::driver::cpu {

StaticSharedMemory::StaticSharedMemory(const Elf& code) {
  for (const Elf::Symbol& symbol : code.symbols()) {
    if (symbol.is_function && symbol.size > 0) routines_[symbol.address].end = symbol.address + symbol.size;
  }
  const auto holder_of = [&](std::uint64_t address) {
    const auto next = routines_.upper_bound(address);
    return next != routines_.begin() && address < std::prev(next)->second.end ? std::prev(next) : routines_.end();
  };
  for (const auto& [address, target, addend] : code.references(".text")) {
    const auto user = holder_of(address);
    if (user == routines_.end()) continue;
    // On x86 a call's addend counts from the end of its four bytes.
    const auto callee = holder_of(target.is_function ? target.address : target.address + addend + 4);
    if (target.is_thread_local) {
      if (target.name.find("__reprise") == std::string_view::npos) user->second.variables[target.address] = target.size;
    } else if (callee != routines_.end()) {
      user->second.callees.push_back(callee->first);
    }
  }
}

std::size_t StaticSharedMemory::bytes_of(const Elf::Symbol& kernel) const {
  std::map<std::uint64_t, std::size_t> variables;
  std::set<std::uint64_t> seen;
  for (std::vector left{kernel.address}; !left.empty();) {
    const auto found = routines_.find(left.back());
    left.pop_back();
    if (found == routines_.end() || !seen.insert(found->first).second) continue;
    variables.insert(found->second.variables.begin(), found->second.variables.end());
    left.insert(left.end(), found->second.callees.begin(), found->second.callees.end());
  }
  std::size_t bytes = 0;
  for (const auto& variable : variables) bytes += variable.second;
  return bytes;
}

}  // namespace reprise::driver::cpu
