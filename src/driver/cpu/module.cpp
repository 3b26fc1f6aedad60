#include "driver/cpu/module.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "driver/cpu/block_runner.hpp"
#include "driver/cpu/escape.hpp"
#include "driver/cpu/failure.hpp"
#include "driver/cpu/memory.hpp"
#include "driver/cpu/shared_memory.hpp"
#include "driver/elf.hpp"

namespace reprise::driver::cpu {
namespace {

constexpr const char* kExport = "__reprise_code_object";

/// The dynamic loader's own lock orders libraries that reuse an address, but ThreadSanitizer cannot see it, so that
/// build takes a second lock. Other builds do not: it could deadlock with a library constructor that loads a module.
std::unique_lock<std::mutex> show_the_loaders_order() {
#if defined(__SANITIZE_THREAD__)
  static std::mutex mutex;
  return std::unique_lock{mutex};
#else
  return {};
#endif
}

}  // namespace

/// The image as a file in memory, opened by the dynamic loader.
class Module::Mapping {
 public:
  Mapping() : descriptor_{::memfd_create("reprise-module", MFD_CLOEXEC)} {
    require(descriptor_ >= 0, hipErrorOutOfMemory);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    const auto order = show_the_loaders_order();
    if (handle_ != nullptr) ::dlclose(handle_);
    // The loader identifies a library by its path, which holds the descriptor's number. So that number must not be
    // reused while the library is loaded.
    if (::dlopen(path().c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr) ::close(descriptor_);
  }

  /// Returns the load address, to which the image's own addresses are relative.
  std::byte* open(std::span<const std::byte> image) {
    require(::write(descriptor_, image.data(), image.size()) == std::ssize(image), hipErrorOutOfMemory);
    const auto order = show_the_loaders_order();
    handle_ = ::dlopen(path().c_str(), RTLD_NOW | RTLD_LOCAL);
    link_map* loaded = nullptr;
    require(handle_ != nullptr && ::dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) == 0, hipErrorInvalidImage);
    return reinterpret_cast<std::byte*>(loaded->l_addr);
  }

 private:
  std::string path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

  int descriptor_;
  void* handle_ = nullptr;
};

Module::Module(std::span<const std::byte> image, const Chip& chip) : mapping_{std::make_unique<Mapping>()} {
  // Check the image before loading it, so that the loader never runs an unrelated library's constructors.
  const Elf elf{image};
  const std::vector<Elf::Symbol> symbols = elf.symbols();
  const auto exported = std::ranges::find(symbols, std::string_view{kExport}, &Elf::Symbol::name);
  require(exported != symbols.end(), hipErrorNoBinaryForGpu);
  std::byte* const base = mapping_->open(image);
  auto* code = reinterpret_cast<__reprise::CodeObject*>(base + exported->address);
  require(code->abi_version >= 1 && code->abi_version <= __reprise::kAbiVersion, hipErrorInvalidImage);
  require(code->architecture == chip.architecture, hipErrorNoBinaryForGpu);
  if (code->abi_version >= 3) {
    code->wait_for_grid = wait_for_grid;
    code->is_cooperative = is_cooperative;
    code->fail = Escape::leave;
  }
  Escape::catch_traps();
  const StaticSharedMemory shared{elf};

  // A kernel that was also asked for by name is listed again, without its bounds.
  std::map<const void*, __reprise::Kernel*> kernels;
  for (auto* kernel = code->kernels; kernel != nullptr; kernel = kernel->next) {
    __reprise::Kernel*& known = kernels[reinterpret_cast<const void*>(kernel->address)];
    if (known == nullptr || kernel->max_threads < known->max_threads) known = kernel;
  }
  for (const Elf::Symbol& symbol : symbols) {
    std::byte* const address = base + symbol.address;
    if (symbol.is_variable) {
      variables_[std::string{symbol.name}] = {address, symbol.size};
    } else if (kernels.contains(address) && symbol.size > 0) {
      Function& function = functions_[std::string{symbol.name}];
      function.symbol = symbol.name;
      function.static_shared_bytes = shared.bytes_of(symbol);
      function.code = code;
      function.kernel = kernels[address];
      function.chip = &chip;
      if (code->abi_version < 2) continue;
      function.signature = function.kernel->signature;
      function.position = code->position;
    }
  }
  for (const auto& [name, function] : functions_) {
    // How the static variable of a function with a mangled name is mangled.
    if (!name.starts_with("_Z")) continue;
    const auto bounds = variables_.find(fmt::format("_ZZ{}E16__reprise_bounds", name.substr(2)));
    if (bounds == variables_.end()) continue;
    kernels[reinterpret_cast<const void*>(function.kernel->address)]->max_threads =
        reinterpret_cast<const __reprise::Bounds*>(bounds->second.data())->max_threads;
  }
  for (const auto& [name, bytes] : variables_) memory::add_range(bytes.data(), bytes.size());
}

Module::~Module() {
  // Two symbols may name one variable, so a range may be gone already.
  for (const auto& variable : variables_) status_of([&] { memory::remove_range(variable.second.data()); });
}

}  // namespace reprise::driver::cpu
