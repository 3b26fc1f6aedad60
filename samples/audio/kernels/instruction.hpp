#pragma once

// The program that layers.hip runs. The host and the device both compile this file.
namespace audio {

enum class Op : int {
  // Steps, which change a layer's accumulators. Those start as zeros.
  conv,
  add,
  multiply,
  divide,
  affine,
  bend,
  tanh,
  fast_tanh,
  sigmoid,
  softsign,
  // Each of these is the only step of its layer.
  lstm,
  sin,
  exp,
  log,
  sqrt,
  erf,
  input,
  output,
};

/// The channels that one thread accumulates. Weights are stored as [channels / kTile][rows][kTile].
constexpr int kTile = 8;
/// The floats after each row of a ring. The host repeats the row's start there, so that a vector never wraps.
constexpr int kRingPadding = 32;

/// Where a layer's samples are: in a ring of the instance's state if later blocks need them, and else in scratch.
struct Place {
  int offset;
  int stride;  ///< From one channel to the next.
  int mask;    ///< The ring's length less one, or -1 in scratch.
  int channels;
};

/// A layer is one of these that says where its result goes, and then one for each step.
struct alignas(16) Instruction {
  Place place;  ///< A layer's result, or a step's source.
  Op op;        ///< A layer has its first step's.
  int count;    ///< A layer's steps, or a convolution's taps.
  int dilation;
  int delay;    ///< Of the oldest tap.
  int weights;  ///< Their offset.
  int rows;     ///< Of weights.
  int memory;   ///< An LSTM's offset in the state.
  int work;     ///< An LSTM's offset in scratch.
};

}  // namespace audio
