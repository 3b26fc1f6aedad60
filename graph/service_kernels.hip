// The kernels behind copies, fills and Params. They stand in for copy and memset nodes, which cost a hand-over between
// engines on every GPU, and on AMD also keep a graph off its fast path.

/// Covers the bytes from `to` with whole aligned words, and with single bytes at both ends. Steps take byte offsets.
template <class Word, class WordStep, class ByteStep>
__device__ __forceinline__ void cover(const char* to, Size bytes, WordStep word_step, ByteStep byte_step) {
  const Size gap = (0 - reinterpret_cast<Size>(to)) % sizeof(Word);
  const Size head = gap < bytes ? gap : bytes;
  const Size body = (bytes - head) / sizeof(Word) * sizeof(Word);
  share_out(body / sizeof(Word), [&](Size i) { word_step(head + i * sizeof(Word)); });
  share_out(bytes - body, [&](Size i) { byte_step(i < head ? i : i + body); });
}

template <class Word>
__device__ __forceinline__ void copy_as(const char* from, char* to, Size bytes) {
  cover<Word>(
      to, bytes, [&](Size at) { store(to + at, load<Word>(from + at)); },
      [&](Size at) { store(to + at, load<char>(from + at)); });
}

__device__ __forceinline__ void copy_bytes(const char* from, char* to, Size bytes) {
  const Size skew = reinterpret_cast<Size>(from) ^ reinterpret_cast<Size>(to);
  if (skew % sizeof(Wide) == 0) {
    copy_as<Wide>(from, to, bytes);
  } else if (skew % sizeof(unsigned) == 0) {
    copy_as<unsigned>(from, to, bytes);
  } else {
    copy_as<char>(from, to, bytes);
  }
}

extern "C" __global__ void reprise_copy(const char* from, char* to, Size bytes) {
  take_turn();
  copy_bytes(from, to, bytes);
}

/// The number of bytes is in two words, the low one first. They are in place before the previous kernel starts.
extern "C" __global__ void reprise_copy_counted(const char* from, char* to, const unsigned* words, int first) {
  const Size bytes = words[first] | Size{words[first + 1]} << 32;
  take_turn();
  copy_bytes(from, to, bytes);
}

/// See runtime::RowCopy.
struct RowCopy {
  const char* from;
  char* to;
  const Size* spans;
  Size rows, outer, row_bytes, row_stride, outer_stride;
};

struct RowCopies {
  RowCopy all[48];
};

/// Neighbouring threads share a row. The grid's threads along x must be a power of two.
template <class Word>
__device__ __forceinline__ void copy_rows_as(const RowCopy& copy) {
  const unsigned threads = gridDim.x * blockDim.x, thread = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned shift = 0;
  while ((1u << shift) < threads && (sizeof(Word) << shift) < copy.row_bytes) ++shift;
  for (Size part = thread >> shift; part < copy.rows * copy.outer; part += threads >> shift) {
    const Size outer = part % copy.outer;
    const Size row = part / copy.outer + (copy.spans != nullptr ? load<Size>(copy.spans + 2 * outer) : 0);
    if (copy.spans != nullptr && row >= load<Size>(copy.spans + 2 * outer + 1)) continue;
    const char* from = copy.from + part * copy.row_bytes;
    char* to = copy.to + outer * copy.outer_stride + row * copy.row_stride;
    for (Size at = (thread & ((1u << shift) - 1)) * sizeof(Word); at < copy.row_bytes; at += sizeof(Word) << shift)
      store(to + at, load<Word>(from + at));
  }
}

/// The grid has a row of blocks for each copy. Nothing is copied if there is a `status`, and it is set.
extern "C" __global__ void reprise_copy_rows(const int* status, const RowCopies copies) {
  const RowCopy copy = copies.all[blockIdx.y];
  take_turn();
  if (status != nullptr && load<int>(status) != 0) return;
  if (copy.spans == nullptr && copy.rows * copy.outer == 1) return copy_bytes(copy.from, copy.to, copy.row_bytes);
  const Size skew = reinterpret_cast<Size>(copy.from) | reinterpret_cast<Size>(copy.to) | copy.row_bytes;
  if (skew % sizeof(Wide) == 0) {
    copy_rows_as<Wide>(copy);
  } else if (skew % sizeof(unsigned) == 0) {
    copy_rows_as<unsigned>(copy);
  } else {
    copy_rows_as<char>(copy);
  }
}

extern "C" __global__ void reprise_fill(char* to, Size bytes, unsigned value) {
  take_turn();
  const unsigned word = value * 0x01010101u;
  cover<Wide>(
      to, bytes,
      [&](Size at) {
        store(to + at, Wide{word, word, word, word});
      },
      [&](Size at) { store(to + at, static_cast<char>(value)); });
}

/// One thread. A zero is not stored, since it could erase what another stream or the host has just written.
extern "C" __global__ void reprise_copy_nonzero(const int* from, int* to) {
  take_turn();
  if (const int value = load<int>(from); value != 0) store(to, value);
}

/// One block. Copies this run's slot of `ring` to `block`, and tells the host that the slot is free again.
extern "C" __global__ void reprise_refresh(const Wide* ring, Wide* block, unsigned* runs, unsigned* taken,
                                           unsigned slots, unsigned words) {
  take_turn();
  const unsigned run = *runs;
  share_out(words, [&](Size i) { block[i] = load<Wide>(ring + Size{run % slots} * words + i); });
  __syncthreads();
  if (threadIdx.x == 0) {
    *runs = run + 1;
#if defined(__REPRISE_CPU__)
    __atomic_store_n(taken, run + 1, __ATOMIC_RELEASE);
#else
    // The slot's loads have ended: their values were stored before the barrier.
    *static_cast<volatile unsigned*>(taken) = run + 1;
#endif
  }
}

/// One thread, after a loop. Its condition is still set if it reached its bound.
extern "C" __global__ void reprise_fail_if(const char* condition, int* status, int failure) {
  take_turn();
  if (load<char>(condition) != 0 && load<int>(status) == 0) store(status, failure);
}

/// One thread, after each pass of a loop. It ends the loop if the run has failed, which the host asks for by `stop`.
/// `passes`, if given, counts the loop's passes in the whole run.
extern "C" __global__ void reprise_break(const int* stop, char* condition, int* status, int failure, Size* passes,
                                         Size most) {
  take_turn();
#if defined(__REPRISE_CPU__)
  const bool stops = __atomic_load_n(stop, __ATOMIC_RELAXED) != 0;
#else
  const bool stops = *static_cast<const volatile int*>(stop) != 0;
#endif
  if (passes != nullptr) store(passes, load<Size>(passes) + 1);
  const bool is_too_long = passes != nullptr && load<Size>(passes) > most;
  if ((stops || is_too_long) && load<int>(status) == 0) store(status, failure);
  if (load<int>(status) != 0) store(condition, char{0});
}
