#pragma once

#include <algorithm>
#include <bit>
#include <reprise/graph.hpp>

namespace audio {

using Samples = reprise::Array<float>;

/// What the stages of one rate share: the device, the rate, the block size and the kernels built for it.
class Rig {
 public:
  Rig(const reprise::Device& device, int rate, int block, bool is_resampled);
  static reprise::CompileOptions kernel_options(int block, bool is_host, bool is_resampled);

  const reprise::Device& device() const { return setup_.device(); }
  int rate() const { return rate_; }
  int block() const { return block_; }
  int bins() const { return bins_for(block_); }
  /// The blocks in a long partition of an impulse response. Its transform must fit in shared memory.
  int period() const { return period_for(block_); }
  /// How many bins one thread multiplies.
  int group() const { return group_for(is_host_); }
  bool is_host() const { return is_host_; }
  reprise::Memory clock() const { return module_.global("sample_clock"); }

  /// The geometry for a grid-stride loop over `items`.
  reprise::Geometry over(std::size_t items, std::uint32_t threads = 128) const;
  /// The geometry for a kernel in which each block loops over `items` of its own.
  reprise::Geometry blocks_of(std::size_t blocks, int items) const;

  /// Takes ints, memory and Params. The graphs are chains, so all memory may count as written.
  template <class... Given>
  void launch(reprise::Graph& graph, std::string_view kernel, const reprise::Geometry& geometry,
              const Given&... given) const {
    graph.launch_untyped(module_.function(kernel), geometry, std::vector<reprise::Argument>{argument(given)...},
                         {.early_start = true});
  }

  /// A graph whose nodes run one after another.
  reprise::Graph new_graph() const { return reprise::Graph{device(), {.chain = true}}; }
  /// Runs the graph now and waits, on a stream other than the audio's.
  void run(const reprise::Graph& graph) const { graph.instantiate().launch(setup_).wait(); }

  template <class T = float>
  reprise::Array<T> allocate(std::size_t count) const {
    return reprise::Buffer<T>{device(), count};
  }
  template <class T>
  reprise::Array<T> upload(const std::vector<T>& values) const {
    reprise::Array<T> array = allocate<T>(values.size());
    setup_.upload(std::as_bytes(std::span{values}), array);
    setup_.wait();
    return array;
  }
  void download(const Samples& from, std::span<float> to) const { setup_.download(from, std::as_writable_bytes(to)); }
  /// Points around the unit circle, `count` of them in steps of 1 / `steps`.
  Samples turns(int count, int steps) const;

 private:
  static int bins_for(int block) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(block))); }
  static int period_for(int block) { return std::min(4096 / bins_for(block), 32); }
  static int group_for(bool is_host) { return is_host ? 32 : 2; }

  static reprise::Argument argument(int value) { return reprise::by_value(value); }
  static reprise::Argument argument(const reprise::Memory& memory) { return reprise::reads_and_writes(memory); }
  static reprise::Argument argument(const reprise::AnyParam& param) { return param; }

  int rate_;
  int block_;
  bool is_host_;
  reprise::Stream setup_;
  reprise::Module module_;
};

}  // namespace audio
