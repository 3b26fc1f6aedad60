#pragma once

// Shared by the host and the kernel.

/// What the sampling kernel needs for one token.
struct Draw {
  unsigned long long seed;  ///< Differs for each token.
  long long position;       ///< Of the token that is drawn.
  float temperature;        ///< 0 takes the likeliest token.
  int top_k;                ///< 0 leaves every token in.
};

constexpr int kSamplingThreads = 512;
