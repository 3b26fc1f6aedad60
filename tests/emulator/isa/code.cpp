#include "tests/emulator/isa/code.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

namespace emulator {
namespace {

/// LLVM's disassembler, through the code object manager that HIP uses. So it knows whatever hipRTC can emit, and the
/// process holds only one LLVM.
class Disassembler {
 public:
  struct Line {
    u64 end;  ///< Of the code
    std::string text;
    u64 size = 0;
  };

  Disassembler() {
    void* library = dlopen("libamd_comgr.so.3", RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) library = dlopen("libamd_comgr.so.2", RTLD_LAZY);
    if (library == nullptr) die(dlerror());
    using Create = int (*)(const char*, decltype(&read), decltype(&print), void (*)(u64, void*), u64*);
    const auto create = reinterpret_cast<Create>(dlsym(library, "amd_comgr_create_disassembly_info"));
    disassemble_ = reinterpret_cast<decltype(disassemble_)>(dlsym(library, "amd_comgr_disassemble_instruction"));
    const std::string isa = fmt::format("amdgcn-amd-amdhsa--{}", chip().name);
    if (create(
            isa.c_str(), read, print, [](u64, void*) {}, &handle_) != 0) {
      die(fmt::format("this release of ROCm cannot disassemble {}", chip().name));
    }
  }

  Line line_at(u64 address, u64 end) const {
    Line line{end};
    if (disassemble_(handle_, address, &line, &line.size) != 0) {
      throw Fault{"{:#010x} is not an instruction", *reinterpret_cast<const u32*>(address)};
    }
    line.text.erase(0, line.text.find_first_not_of(" \t"));
    return line;
  }

 private:
  static u64 read(u64 from, char* to, u64 size, void* line) {
    size = std::min(size, static_cast<Line*>(line)->end - from);
    std::memcpy(to, reinterpret_cast<const void*>(from), size);
    return size;
  }
  static void print(const char* text, void* line) { static_cast<Line*>(line)->text = text; }

  int (*disassemble_)(u64 handle, u64 address, void* line, u64* size) = nullptr;
  u64 handle_ = 0;
};

}  // namespace

const Instruction& Code::decode(u64 slot) {
  static std::mutex mutex;
  const std::lock_guard guard{mutex};
  static const Disassembler disassembler;
  const u64 address = begin_ + 4 * slot;
  const Disassembler::Line line = disassembler.line_at(address, begin_ + 4 * decoded_.size());
  try {
    instructions_.push_back(parse(line.text));
  } catch (const Fault& fault) {
    throw Fault{"{} in `{}`", fault.what(), line.text};
  }
  Instruction& instruction = instructions_.back();
  instruction.size = line.size;
  instruction.immediate = *reinterpret_cast<const u16*>(address);
  instruction.text = line.text;
  decoded_[slot].store(&instruction, std::memory_order_release);
  return instruction;
}

}  // namespace emulator
