#pragma once

// What the cpu provider and the code objects that it compiles agree on. Both sides are built from this text, and the
// kernels' side has no standard header.
namespace __reprise {

/// Users store code objects, in compiled plans. So fields are only ever added, at the end of Kernel or CodeObject, and
/// each addition raises this.
constexpr unsigned kAbiVersion = 3;
constexpr int kMaxWaveSize = 64;

struct Index {
  unsigned x, y, z;
};

/// Completes a wave operation. `lanes` has each lane's record, or null for a lane that takes no part.
/// Returns null, or what was wrong.
using Resolver = const char* (*)(void* const* lanes);

/// The record of a wave operation without a resolver, by which a thread that waits for others lets them run.
struct Poll {
  bool is_first = true;      ///< The thread has come further since its last poll.
  bool is_hopeless = false;  ///< Set by the provider if no thread can come further. The launch then fails.
};

/// A call or a loop that a thread is in, and how far it has come there. Lanes take part in one wave operation only if
/// all their positions are equal.
struct Position {
  Position* outer;
  unsigned iteration;
  unsigned site;  ///< Of the call or inner loop that is running. Sites are numbered in source order.
};

/// The running thread of a kernel. A code object has one for each host thread.
struct Context {
  Index thread, block, block_size, grid_size;
  unsigned lane;
  void* dynamic_shared;
  void* scheduler;
  /// Null in a block of one thread.
  void (*barrier)(void* scheduler);
  void (*wave_operation)(void* scheduler, Resolver resolver, void* record);
};

struct Parameter {
  unsigned size;
  bool is_pointer;
};

/// The `__launch_bounds__` of a template's instance, as its static variable `__reprise_bounds`.
struct Bounds {
  constexpr explicit Bounds(unsigned threads, unsigned /*blocks*/ = 0) : max_threads{threads} {}
  unsigned max_threads;
};

struct Kernel {
  void (*address)();
  /// Runs one thread. `arguments` points at each argument's bytes.
  void (*run)(void* const* arguments);
  const Parameter* parameters;
  unsigned parameter_count;
  unsigned max_threads;
  Kernel* next;
  const char* signature;  ///< From version 2: the kernel's type, as the compiler prints it.
};

/// A code object's one export, `__reprise_code_object`.
struct CodeObject {
  unsigned abi_version;
  const char* architecture;
  unsigned wave_size;
  Context* (*context)();
  Kernel* kernels;
  Position** (*position)();  ///< From version 2: where this host thread keeps the innermost one, or null.
  // From version 3. The provider sets these.
  void (*wait_for_grid)(void* scheduler);
  void (*fail)(const char* reason);  ///< Ends the launch, and does not return.
  bool (*is_cooperative)(void* scheduler);
};

}  // namespace __reprise
