// The least work that still leaves a result to check, so that the time measured is the runtime's.

extern "C" __global__ void add(unsigned* cell, unsigned amount) { *cell += amount; }

extern "C" __global__ void add_from(unsigned* cell, const unsigned* amount) { *cell += *amount; }

extern "C" __global__ void twice(const unsigned* in, unsigned* out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }
