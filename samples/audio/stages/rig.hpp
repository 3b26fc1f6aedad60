#pragma once

#include <bit>
#include <reprise/graph.hpp>

namespace audio {

using Samples = reprise::Array<float>;

/// What an engine's stages share: the device, the block size and the kernels built for it.
class Rig {
 public:
  Rig(const reprise::Device& device, int block);

  const reprise::Device& device() const { return setup_.device(); }
  int block() const { return block_; }
  int bins() const { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(block_))); }
  /// How many bins one thread multiplies.
  int group() const { return is_host_ ? 32 : 2; }
  bool is_host() const { return is_host_; }
  reprise::Memory counter() const { return module_.global("blocks"); }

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
  /// Points around the unit circle, `count` of them in steps of 1 / `steps`.
  Samples turns(int count, int steps) const;

 private:
  static reprise::Argument argument(int value) { return reprise::by_value(value); }
  static reprise::Argument argument(const reprise::Memory& memory) { return reprise::reads_and_writes(memory); }
  static reprise::Argument argument(const reprise::AnyParam& param) { return param; }

  int block_;
  bool is_host_;
  reprise::Stream setup_;
  reprise::Module module_;
};

}  // namespace audio
