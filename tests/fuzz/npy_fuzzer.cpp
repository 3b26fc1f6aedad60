// Any bytes are refused with an Error, or give a tensor that comes back the same when it is written and read again.

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "cli/npy.hpp"
#include "reprise/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace reprise;
  Tensor tensor;
  try {
    tensor = cli::from_npy({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  const Tensor again = cli::from_npy(cli::to_npy(tensor));
  if (again.type() != tensor.type() || again.shape() != tensor.shape()) std::abort();
  if (!std::ranges::equal(again.bytes(), tensor.bytes())) std::abort();
  return 0;
}
