#include <dlfcn.h>
#include <gtest/gtest.h>
#include <hsa/hsa.h>

#include <atomic>
#include <cstdint>

// The emulator is preloaded, not linked.
#define HSA(name) reinterpret_cast<decltype(&(name))>(::dlsym(RTLD_DEFAULT, #name))

namespace {

TEST(Queues, TwoProducersMayRingInEitherOrder) {
  hsa_queue_t* queue = nullptr;
  ASSERT_EQ(HSA(hsa_queue_create)({}, 4, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue), HSA_STATUS_SUCCESS);
  hsa_signal_t unfinished{};
  ASSERT_EQ(HSA(hsa_signal_create)(2, 0, nullptr, &unfinished), HSA_STATUS_SUCCESS);
  hsa_signal_t gate{};
  ASSERT_EQ(HSA(hsa_signal_create)(1, 0, nullptr, &gate), HSA_STATUS_SUCCESS);

  for (const int index : {1, 0}) {
    auto& packet = static_cast<hsa_barrier_and_packet_t*>(queue->base_address)[index];
    packet = {.header = HSA_PACKET_TYPE_INVALID, .dep_signal = {gate}, .completion_signal = unfinished};
    std::atomic_ref{packet.header} = HSA_PACKET_TYPE_BARRIER_AND;
    HSA(hsa_signal_store_screlease)(queue->doorbell_signal, index);
  }
  HSA(hsa_signal_store_screlease)(gate, 0);

  constexpr std::uint64_t kMinute = 60'000'000'000;
  EXPECT_EQ(HSA(hsa_signal_wait_scacquire)(unfinished, HSA_SIGNAL_CONDITION_EQ, 0, kMinute, HSA_WAIT_STATE_BLOCKED), 0);
  HSA(hsa_queue_destroy)(queue);
}

}  // namespace
