// The kernels behind pitched copies, swaps and fills with a pattern. Few graphs have those, so they are compiled apart.

/// Calls `step` with the widest word that divides `skew`.
template <class Step>
__device__ __forceinline__ void with_word(Size skew, Step step) {
  if (skew % sizeof(Wide) == 0) {
    step(Wide{});
  } else if (skew % sizeof(unsigned) == 0) {
    step(0u);
  } else {
    step(char{});
  }
}

/// See detail::Box.
struct Box {
  Size row_bytes, rows, slices, from_row, from_slice, to_row, to_slice;
};

extern "C" __global__ void reprise_copy_pitched(const char* from, char* to, const Box box) {
  take_turn();
  const Size pitches = box.from_row | box.from_slice | box.to_row | box.to_slice;
  with_word(reinterpret_cast<Size>(from) | reinterpret_cast<Size>(to) | box.row_bytes | pitches, [&](auto word) {
    const Size words = box.row_bytes / sizeof word;
    share_out(words * box.rows * box.slices, [&](Size i) {
      const Size at = i % words * sizeof word, row = i / words % box.rows, slice = i / words / box.rows;
      store(to + slice * box.to_slice + row * box.to_row + at,
            load<decltype(word)>(from + slice * box.from_slice + row * box.from_row + at));
    });
  });
}

extern "C" __global__ void reprise_swap(char* one, char* other, Size bytes) {
  take_turn();
  with_word(reinterpret_cast<Size>(one) | reinterpret_cast<Size>(other) | bytes, [&](auto word) {
    share_out(bytes / sizeof word, [&](Size i) {
      const auto first = load<decltype(word)>(one + i * sizeof word);
      store(one + i * sizeof word, load<decltype(word)>(other + i * sizeof word));
      store(other + i * sizeof word, first);
    });
  });
}

struct Pattern {
  Wide words[16];
};

/// `period` is the pattern's size in bytes. The last period may be cut short.
extern "C" __global__ void reprise_fill_pattern(char* to, Size bytes, const Pattern pattern, unsigned period) {
  take_turn();
  with_word(reinterpret_cast<Size>(to) | bytes | period, [&](auto word) {
    const unsigned words = period / sizeof word;
    share_out(bytes / sizeof word, [&](Size i) {
      memcpy(&word, reinterpret_cast<const char*>(&pattern) + i % words * sizeof word, sizeof word);
      store(to + i * sizeof word, word);
    });
  });
}
