#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>

#include "samples/replay_bench/raw.hpp"

// Each way has its own destination, which is overwritten with wrong data before every run. So its final content must
// come from that way's last timed run.
namespace reprise::bench {
namespace {

using Words = std::vector<unsigned>;

std::shared_ptr<const Words> counting(std::size_t count) {
  const auto words = std::make_shared<Words>(count);
  std::iota(words->begin(), words->end(), 1U);
  return words;
}

Contest upload(const Rig& rig, std::size_t count) {
  const RawStream raw{rig};
  const auto pageable = counting(count);
  const Pinned<unsigned> pinned{rig.device, count};
  std::ranges::copy(*pageable, pinned.begin());
  const std::size_t bytes = pinned.size_bytes();
  const std::array to{rig.zeros(count), rig.zeros(count), rig.zeros(count)};

  const auto staged = [=, &rig](std::size_t) {
    rig.stream.upload(std::as_bytes(std::span{*pageable}), to[0]);
    rig.stream.wait();
  };
  Contest contest{{
      {"reprise", staged},
      {"driver", [=](std::size_t) { raw.copy_and_wait(to[1].device_address(), pageable->data(), bytes); }},
      {"driver_pinned", [=](std::size_t) { raw.copy_and_wait(to[2].device_address(), pinned.data(), bytes); }},
  }};
  for (std::size_t way = 0; way < to.size(); ++way) {
    contest.ways[way].before = [=] {
      REPRISE_HIP(raw.device, hipMemsetAsync, to[way].device_address(), 0, bytes, raw.handle);
      raw.wait();
    };
  }
  contest.verify = [=, &rig] {
    for (const Buffer<unsigned>& buffer : to) require(rig.read(buffer) == *pageable, "the uploaded bytes");
  };
  return contest;
}

Contest download(const Rig& rig, std::size_t count) {
  const RawStream raw{rig};
  const auto expected = counting(count);
  const Buffer<unsigned> from{rig.device, count};
  rig.stream.upload(std::as_bytes(std::span{*expected}), from);
  const auto pageable = std::make_shared<Words>(2 * count);
  const Pinned<unsigned> pinned{rig.device, count};
  const std::array to{std::span{*pageable}.first(count), std::span{*pageable}.last(count), pinned.span()};

  const auto by_hand = [=](std::size_t way) {
    return [=](std::size_t) { raw.copy_and_wait(to[way].data(), from.device_address(), from.size_bytes()); };
  };
  Contest contest{{
      {"reprise", [=, &rig](std::size_t) { rig.stream.download(from, std::as_writable_bytes(to[0])); }},
      {"driver", by_hand(1)},
      {"driver_pinned", by_hand(2)},
  }};
  for (std::size_t way = 0; way < to.size(); ++way) {
    contest.ways[way].before = [words = to[way]] {
      for (std::size_t at = 0; at < words.size(); at += 4096) words[at] = 0;
    };
  }
  contest.verify = [to, expected, pageable, pinned] {
    for (const std::span<unsigned> words : to) require(std::ranges::equal(words, *expected), "the downloaded bytes");
  };
  return contest;
}

}  // namespace

std::vector<Case> transfer_cases(bool is_smoke) {
  std::vector<Case> cases;
  for (const bool is_upload : {true, false}) {
    for (std::size_t mebibytes = 1; mebibytes <= (is_smoke ? 1 : 256); mebibytes *= 16) {
      const std::size_t count = (mebibytes << 20) / sizeof(unsigned);
      Ratio ratio{"driver's pageable copy / staged", "driver", "reprise"};
      if (is_upload && mebibytes >= 16) ratio.at_least = 2;
      cases.push_back({fmt::format("{}/{}MiB", is_upload ? "upload" : "download", mebibytes),
                       [=](const Rig& rig) { return is_upload ? upload(rig, count) : download(rig, count); },
                       mebibytes == 256 ? 15 : 101,
                       1,
                       {ratio}});
    }
  }
  return cases;
}

}  // namespace reprise::bench
