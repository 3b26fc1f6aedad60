#pragma once

// Compares an exported graph's replays with its plain launches.

#include <cstdio>

#include "graph/repro/replayer.hpp"

namespace repro::exported {

struct Verdict {
  /// Also the program's exit status.
  enum Status { not_reproduced, reproduced, could_not_run };

  Status status;
  std::string message;  ///< One line.
};

class Comparison {
 public:
  /// Runs the plain launches, and throws if they fail.
  explicit Comparison(Replayer& replayer) : replayer_{replayer} {
    replayer_.restore();
    const std::vector<Buffer>& buffers = replayer_.exported().buffers;
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      for (const Range& range : buffers[index].ranges) {
        const Address start{index, range.offset};
        results_.push_back({start, replayer_.read(start, range.value.bytes->size())});
      }
    }
    replayer_.launch();
    for (Outcome& result : results_) {
      std::string bytes = read(result);
      result.is_written = bytes != result.bytes;
      result.bytes = std::move(bytes);
    }
    find_unstable(kRepeats);
  }

  /// Runs the replays. A call that fails from here on is the fault.
  Verdict judge() {
    try {
      replayer_.instantiate();
      for (int replay = 1; replay <= kReplays; ++replay) {
        const std::string difference = replay_once();
        if (!difference.empty()) return {Verdict::reproduced, "replay " + std::to_string(replay) + ": " + difference};
      }
    } catch (const std::runtime_error& error) {
      return {Verdict::reproduced, error.what()};
    }
    return without_difference();
  }

 private:
  static constexpr int kRepeats = 2;
  static constexpr int kConfirmations = 8;
  static constexpr int kReplays = 5;

  /// What the first plain launches left in one range.
  struct Outcome {
    Address start;
    std::string bytes;
    bool is_written = false;
    /// If one byte varies, the whole range is left out: its neighbours may have agreed only by chance.
    bool is_stable = true;
  };

  std::string read(const Outcome& result) const { return replayer_.read(result.start, result.bytes.size()); }

  void find_unstable(int runs) {
    for (int run = 0; run < runs; ++run) {
      replayer_.restore();
      replayer_.launch();
      for (Outcome& result : results_) result.is_stable = result.is_stable && read(result) == result.bytes;
    }
  }

  std::string name_of(Address address) const {
    const std::string& symbol = replayer_.exported().buffers[address.buffer].symbol;
    return "byte " + std::to_string(address.offset) + " of buffer " + std::to_string(address.buffer) +
           (symbol.empty() ? "" : " (" + symbol + ")");
  }

  static std::string hex_of(char byte) {
    std::array<char, 5> text{};
    std::snprintf(text.data(), text.size(), "0x%02x", static_cast<unsigned char>(byte));
    return text.data();
  }

  /// The first byte that differs, in words; empty if none does.
  std::string replay_once() {
    replayer_.restore();
    replayer_.replay();
    std::vector<std::pair<const Outcome*, std::string>> differences;
    for (const Outcome& result : results_) {
      if (!result.is_stable) continue;
      const std::string bytes = read(result);
      if (bytes == result.bytes) continue;
      const auto [found, wanted] = std::mismatch(bytes.begin(), bytes.end(), result.bytes.begin());
      const Address at{result.start.buffer, result.start.offset + static_cast<std::size_t>(found - bytes.begin())};
      differences.emplace_back(&result,
                               name_of(at) + " is " + hex_of(*found) + ", and plain launches give " + hex_of(*wanted));
    }
    // Do not blame the replay for what plain launches do too, only more rarely.
    if (!differences.empty()) find_unstable(kConfirmations);
    for (const auto& [result, words] : differences) {
      if (result->is_stable) return words;
    }
    return {};
  }

  Verdict without_difference() const {
    const auto is_unstable = [](const Outcome& result) { return !result.is_stable; };
    const auto is_evidence = [](const Outcome& result) { return result.is_stable && result.is_written; };
    const bool has_evidence = std::any_of(results_.begin(), results_.end(), is_evidence);
    const auto unstable = std::find_if(results_.begin(), results_.end(), is_unstable);
    std::string message = "not reproduced in " + std::to_string(kReplays) + " replays";
    if (unstable == results_.end()) {
      if (!has_evidence) message += "; the graph changes no memory, so a node that did not run would not show";
      return {Verdict::not_reproduced, message};
    }
    if (!has_evidence) return {Verdict::could_not_run, "all that the graph writes differs between plain launches too"};
    return {Verdict::not_reproduced,
            message + "; left out " + std::to_string(std::count_if(unstable, results_.end(), is_unstable)) + " of " +
                std::to_string(results_.size()) + " ranges that differ between plain launches, the first from " +
                name_of(unstable->start)};
  }

  Replayer& replayer_;
  std::vector<Outcome> results_;
};

}  // namespace repro::exported
