#pragma once

// Makes a constant's symbol say that it is one. See module/constants.hpp.
#define __REPRISE_CONSTANT __attribute__((abi_tag("__reprise")))

// HIP's wave operations, which CUDA has only with a mask of lanes.
#define __shfl(...) __shfl_sync(~0u, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(~0u, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(~0u, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(~0u, __VA_ARGS__)
#define __ballot(predicate) static_cast<unsigned long long>(__ballot_sync(~0u, predicate))
#define __any(predicate) __any_sync(~0u, predicate)
#define __all(predicate) __all_sync(~0u, predicate)
