#pragma once

#include <cstddef>
#include <memory>

#include "reprise/graph.hpp"

/// The driver's own objects, as untyped handles: hipStream_t and its kin on `hip`, CUstream and its kin on `cuda`.
/// reprise/hip.hpp has the same calls with HIP's types.
///
/// A handle that is given out stays Reprise's, and is valid while its object lives. A handle that is adopted stays the
/// caller's: it must belong to `device`, and stay valid while Reprise uses it. `owner`, if given, is kept until then.
namespace reprise::native {

/// What hipSetDevice or cudaSetDevice takes.
int ordinal(const Device& device) noexcept;

void* handle(const Stream& stream) noexcept;
void* handle(const Event& event) noexcept;
void* handle(const Function& function) noexcept;

/// When the last copy of the result goes, it waits for the stream's work.
Stream adopt_stream(const Device& device, void* stream, std::shared_ptr<const void> owner = {});
/// Takes device or pinned memory, and throws for any other. When the last copy of the result goes, it waits for the
/// device.
Memory adopt_memory(const Device& device, void* address, std::size_t bytes, std::shared_ptr<const void> owner = {});
/// Its code object is unknown, so its arguments may go unchecked, and its nodes are ordered against every other unless
/// they state their other uses.
Function adopt_function(const Device& device, void* function, std::shared_ptr<const void> owner = {});

/// Adds a copy of a native graph as one node, which is ordered against every other.
Node add_graph(Graph& graph, void* native_graph);
/// A new native graph of the executable's nodes, which the caller destroys. It may run while the executable lives.
void* make_graph(const Executable& executable);

}  // namespace reprise::native
