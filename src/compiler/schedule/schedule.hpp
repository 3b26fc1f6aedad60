#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/codegen/tree.hpp"
#include "ir/program.hpp"

namespace reprise::compiler {

using ir::Size;
using ir::Sizes;

/// Every buffer starts at a multiple of this.
inline constexpr std::size_t kBufferAlignment = 256;

struct Buffer {
  enum class Kind {
    input,
    output,
    constant,  ///< Holds `value`, which the host evaluates.
    arena,     ///< An intermediate result, at `offset` in the arena.
    status,    ///< One int32, zero before a run. A kernel sets it to 1 + the origin of a node that fails.
  };

  Kind kind = Kind::arena;
  ir::Value value;        ///< Gives the type and, except for outputs, the shape. None for the status.
  std::size_t bytes = 0;  ///< The capacity: the most that any run needs.
  Size live_bytes;        ///< What one run uses, from the buffer's start.
  std::size_t offset = 0;
  /// An input that is read about once, or an output that is only written. Kernels can access it in pinned host memory.
  bool streamed = false;
};

/// A kernel's code, and the values of the integers that it refers to. KernelLibrary makes each fixed one a literal or
/// an argument. The kernel reads the others from its words: see KernelCall.
struct KernelTemplate {
  std::string kind;     ///< "map", "row", "contraction", "attention" or a library op's name.
  code::Expr function;  ///< A code::lambda whose parameters are the pointers of Launch::buffers.
  Sizes integers;
  int threads = 1;
  int shared_bytes = 0;               ///< Dynamic: see rp::dynamic_shared.
  int cluster = 1;                    ///< The blocks of a thread block cluster: see Target::most_cluster.
  std::vector<std::size_t> divisors;  ///< The symbolic integers that it divides by, ascending.
  int resident = 0;                   ///< If not 0, so many blocks share a compute unit's registers between them.
};

/// What a profile says of a launch, at its largest sizes.
struct Work {
  std::size_t bytes = 0;  ///< Each element that is read or written, once.
  double operations = 0;  ///< Of matmuls and reductions. A multiply-add is two.
  ElementType product_type = ElementType::float32;
  std::map<std::string, std::string> choices;  ///< The options that its kernels took, by subject.

  void add(const Work& part) {
    bytes += part.bytes;
    operations += part.operations;
    if (part.operations != 0) product_type = part.product_type;
    choices.insert(part.choices.begin(), part.choices.end());
  }
};

struct Launch {
  KernelTemplate kernel;
  Size blocks = 1;  ///< Those that do work. The grid is `blocks.most()`.
  /// The pointer arguments. The first `written` are written, as is the status; the rest are read. Several launches may
  /// each write a part of one buffer.
  std::vector<std::size_t> buffers;
  std::size_t written = 1;
  std::vector<int> origins;  ///< The source model's nodes in this kernel, ascending.
  bool uses_matrix_unit = false;
  Work work;
};

/// A program as launches that run in order, and the memory that they use.
struct Schedule {
  ir::Program program;  ///< After the passes. Its inputs and outputs have the types and shapes of the original's.
  std::vector<Buffer> buffers;
  std::vector<std::size_t> inputs;  ///< Into `buffers`, in the program's order.
  std::vector<std::size_t> outputs;
  std::vector<Launch> launches;
  std::size_t arena_bytes = 0;
  std::size_t live_bytes = 0;   ///< The most that the arena's buffers need at one time.
  bool may_be_skipped = false;  ///< Every launch takes its number of blocks as a word, so that 0 skips it.
};

}  // namespace reprise::compiler
