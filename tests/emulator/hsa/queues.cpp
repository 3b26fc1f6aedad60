// AQL queues. Each has a thread, which finishes one packet before it begins the next.

#include <hsa/amd_hsa_queue.h>

#include <atomic>
#include <thread>

#include "tests/emulator/address_space.hpp"
#include "tests/emulator/hsa/runtime.hpp"
#include "tests/emulator/isa/dispatch.hpp"

namespace emulator {
namespace {

union Packet {
  u16 header;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  hsa_amd_barrier_value_packet_t barrier_value;
};

/// Kernels may read the first member and the packets, so both are in the GPU's address space.
struct Queue {
  amd_queue_t shared{};
  std::atomic<u64> written = 0, read = 0;
  std::atomic<bool> is_destroyed = false;
};

Queue& queue_of(const hsa_queue_t* queue) { return *reinterpret_cast<Queue*>(const_cast<hsa_queue_t*>(queue)); }

void process(const Queue& queue, const Packet& packet) {
  const u8 type = packet.header;
  if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
    const Kernel kernel = kernel_at(packet.dispatch.kernel_object);
    run({packet.dispatch, queue.shared.hsa_queue, queue.read, kernel.name, *kernel.code});
  } else if (type == HSA_PACKET_TYPE_BARRIER_AND) {
    for (const hsa_signal_t signal : packet.barrier.dep_signal) {
      if (signal.handle != 0) wait_until([&] { return value_of(signal) == 0; });
    }
  } else if (const auto& barrier = packet.barrier_value;
             type == HSA_PACKET_TYPE_VENDOR_SPECIFIC && barrier.header.AmdFormat == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) {
    if (barrier.signal.handle == 0) return;
    wait_until([&] { return satisfies(value_of(barrier.signal) & barrier.mask, barrier.cond, barrier.value); });
  } else {
    die(fmt::format("unknown packet type {}", type));
  }
}

void serve(Queue& queue) {
  const hsa_queue_t& ring = queue.shared.hsa_queue;
  for (;;) {
    Packet& packet = static_cast<Packet*>(ring.base_address)[queue.read % ring.size];
    const std::atomic_ref header{packet.header};
    wait_until([&] {
      const bool is_rung = value_of(ring.doorbell_signal) >= static_cast<i64>(queue.read);
      return queue.is_destroyed || (is_rung && static_cast<u8>(header) != HSA_PACKET_TYPE_INVALID);
    });
    if (queue.is_destroyed) break;
    complete_after(packet.dispatch.completion_signal, [&] {
      process(queue, packet);
      header = HSA_PACKET_TYPE_INVALID;
      ++queue.read;
    });
  }
  release(ring.base_address);
  release(&queue);
}

}  // namespace
}  // namespace emulator

using namespace emulator;

hsa_status_t hsa_queue_create(hsa_agent_t, u32 size, hsa_queue_type32_t type,
                              void (*)(hsa_status_t, hsa_queue_t*, void*), void*, u32, u32, hsa_queue_t** created) {
  static std::atomic<u64> next_id = 0;
  auto* packets = static_cast<Packet*>(allocate(size * sizeof(Packet), Owner::host));
  void* memory = allocate(sizeof(Queue), Owner::host);
  if (packets == nullptr || memory == nullptr) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  for (u32 slot = 0; slot < size; ++slot) packets[slot].header = HSA_PACKET_TYPE_INVALID;
  Queue& queue = *new (memory) Queue;
  queue.shared.hsa_queue = {.type = type,
                            .features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
                            .base_address = packets,
                            .doorbell_signal = new_doorbell(),
                            .size = size,
                            .id = next_id++};
  std::thread{serve, std::ref(queue)}.detach();
  *created = &queue.shared.hsa_queue;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_queue_destroy(hsa_queue_t* queue) {
  const hsa_signal_t doorbell = queue->doorbell_signal;
  queue_of(queue).is_destroyed = true;
  hsa_signal_store_relaxed(doorbell, -1);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t*, hsa_amd_queue_priority_t) { return HSA_STATUS_SUCCESS; }

u64 hsa_queue_add_write_index_screlease(const hsa_queue_t* queue, u64 count) {
  return queue_of(queue).written.fetch_add(count);
}
u64 hsa_queue_load_write_index_relaxed(const hsa_queue_t* queue) { return queue_of(queue).written; }
u64 hsa_queue_load_read_index_relaxed(const hsa_queue_t* queue) { return queue_of(queue).read; }

u64 hsa_queue_load_read_index_scacquire(const hsa_queue_t* queue) { return queue_of(queue).read; }
