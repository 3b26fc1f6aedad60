#include "tests/embedding/watched_driver.hpp"

#include <mutex>
#include <optional>
#include <type_traits>

#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise::test::watched {
namespace {

using namespace driver;

struct Books {
  Objects objects;
  std::map<void*, std::size_t> sizes;
  std::size_t bytes = 0;
  std::size_t most_bytes = SIZE_MAX;
  std::size_t refusals = 0;
  std::optional<std::size_t> calls_until_fault;
  std::string failing_entry;
  hipError_t status = hipSuccess;
  std::string struck;
};

/// The books, locked for as long as this lives. They last through exit.
struct Locked {
  Books* operator->() const { return &books; }

  static inline Books& books = *new Books;
  static inline std::mutex mutex;
  std::scoped_lock<std::mutex> lock{mutex};
};

Locked locked() { return {}; }

constexpr std::pair<std::string_view, std::string_view> kMakersAndReleasers[] = {
    {"hipMalloc", "hipFree"},
    {"hipHostMalloc", "hipHostFree"},
    {"hipStreamCreateWithFlags", "hipStreamDestroy"},
    {"hipEventCreateWithFlags", "hipEventDestroy"},
    {"hipModuleLoadData", "hipModuleUnload"},
    {"hipGraphCreate", "hipGraphDestroy"},
    {"hipGraphClone", "hipGraphDestroy"},
    {"hipGraphInstantiate", "hipGraphExecDestroy"},
};

struct Entry {
  explicit Entry(std::string_view its_name) : name{its_name} {
    for (const auto& [maker, releaser] : kMakersAndReleasers) {
      if (name != maker && name != releaser) continue;
      kind = releaser;
      change = name == maker ? 1 : -1;
    }
  }

  hipError_t fault() const {
    const Locked books;
    const bool is_due = books->calls_until_fault && (*books->calls_until_fault)-- == 0;
    if (!is_due && books->failing_entry != name) return hipSuccess;
    books->calls_until_fault.reset();
    books->struck = name;
    return books->status;
  }

  std::string_view name;
  std::string_view kind;
  int change = 0;
};

template <auto kMember>
void watch(Table& table, std::string_view name) {
  static const auto real = table.*kMember;
  static const Entry entry{name};
  if constexpr (!std::is_same_v<decltype(kMember), decltype(&Table::hipGetErrorName)>) {
    if (real == nullptr) return;
    table.*kMember = [](auto... arguments) {
      const hipError_t fault = entry.fault();
      if (fault != hipSuccess && entry.change >= 0) return fault;
      const hipError_t status = real(arguments...);
      if (status == hipSuccess && entry.change != 0) locked()->objects[std::string{entry.kind}] += entry.change;
      return fault != hipSuccess ? fault : status;
    };
  }
}

template <auto kAllocate, auto kFree>
void meter(Table& table) {
  static const auto allocate = table.*kAllocate;
  static const auto release = table.*kFree;
  table.*kAllocate = [](void** address, std::size_t size, auto... flags) {
    const Locked books;
    if (books->bytes + size > books->most_bytes) return ++books->refusals, hipErrorOutOfMemory;
    const hipError_t status = allocate(address, size, flags...);
    if (status == hipSuccess) books->bytes += books->sizes[*address] = size;
    return status;
  };
  table.*kFree = [](void* address) {
    if (const Locked books; const auto size = books->sizes.extract(address)) books->bytes -= size.mapped();
    return release(address);
  };
}

}  // namespace

Device open() {
  return device_with([](detail::DeviceState& state) {
    meter<&Table::hipMalloc, &Table::hipFree>(state.hip);
    meter<&Table::hipHostMalloc, &Table::hipHostFree>(state.hip);
#define WATCH(need, result, name, ...) watch<&Table::name>(state.hip, #name);
    REPRISE_HIP_ENTRIES(WATCH)
#undef WATCH
  });
}

const Device& device() {
  static const Device opened = [] {
    Device fresh = open();
    const Buffer<float> values{fresh, 1};
    const auto take = Module::compile(fresh, R"(extern "C" __global__ void take(const float*) {})").function("take");
    Graph graph{fresh};
    graph.fill(values, {});
    graph.launch(Kernel<const float*>{take}, {1, 1}, Param<float>{});
    graph.instantiate().replay(Stream{fresh}).wait();
    return fresh;
  }();
  return opened;
}

Objects objects() {
  clear_graph_cache();
  Objects all = locked()->objects;
  std::erase_if(all, [](const auto& kind) { return kind.second == 0; });
  return all;
}

std::size_t bytes() { return locked()->bytes; }

Fault::Fault(std::size_t skipped, hipError_t status) : Fault{"", status} { locked()->calls_until_fault = skipped; }

Fault::Fault(std::string entry, hipError_t status) {
  const Locked books;
  books->failing_entry = std::move(entry);
  books->status = status;
  books->struck.clear();
}

Fault::~Fault() {
  const Locked books;
  books->calls_until_fault.reset();
  books->failing_entry.clear();
}

std::string Fault::struck() const { return locked()->struck; }

MemoryCap::MemoryCap(std::size_t most) {
  const Locked books;
  books->most_bytes = most;
  books->refusals = 0;
}

MemoryCap::~MemoryCap() { locked()->most_bytes = SIZE_MAX; }

std::size_t MemoryCap::refusals() const { return locked()->refusals; }

}  // namespace reprise::test::watched
