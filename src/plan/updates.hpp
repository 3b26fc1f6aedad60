#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "lowering/segment.hpp"

/// Outputs that share an input's memory, such as a decoder's KV cache.
///
/// Programs never write such an output. They read the input as it was, and compute only what changes: for a cache, its
/// new rows. The runtime *commits* those when the run has succeeded. So kernels need no order among a tensor's readers
/// and its writer, and a run that fails leaves no trace.
namespace reprise::plan {

/// Places among the model's inputs and outputs.
struct Link {
  std::size_t input = 0;
  std::size_t output = 0;
};

/// Whose memory the two ends of a link share.
enum class Sharing : std::uint8_t {
  none,
  state,   ///< The runtime's own, which may have any layout.
  device,  ///< The caller's, which kernels read in place.
  host,    ///< The caller's, of which a run uploads the part that it reads.
};

/// Says whether the caller has given an input and an output one buffer. They have one type and shape.
using FindSharing = std::function<Sharing(Link)>;

/// How a run changes the tensor of a link.
struct Update {
  enum class Kind : std::uint8_t {
    keeps,
    replaces,    ///< With `rows`.
    appends,     ///< `rows` along `axis`.
    overwrites,  ///< Rows along `axis`, in the places that `spans` gives.
  };

  Link link;
  Sharing sharing = Sharing::state;
  Kind kind = Kind::replaces;
  ElementType type = ElementType::float32;
  ir::Sizes shape;  ///< Of the output.
  std::int64_t axis = 0;
  /// The axis that is stored outermost, before and after. A tensor that grows along it only gets longer at its end.
  std::int64_t lead = 0;
  /// These two are places in the segment's own slots. `rows` has `axis` outermost. `spans` holds two int64, a start and
  /// an end, for each place before `axis`.
  std::size_t rows = 0;
  std::size_t spans = 0;
  /// The input's slot holds only the first rows along `axis`, since the programs read no others.
  bool is_cropped = false;
};

struct Updates {
  std::vector<Update> all;     ///< First one for each link of the state, in order.
  std::vector<Link> unshared;  ///< These would have had one too, if the caller had shared their memory.
};

/// Rewrites a last segment so that it computes updates in place of the outputs that share memory. After a cut,
/// state is replaced as a whole, and nothing else is shared.
Updates plan_updates(lowering::Segment& segment, bool follows_cut, const std::vector<Link>& state,
                     const FindSharing& find_sharing);

}  // namespace reprise::plan
