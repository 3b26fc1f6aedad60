#pragma once

#include <gtest/gtest.h>

#include "compiler/programs.hpp"
#include "runtime/program_loader.hpp"

namespace reprise::testing {

/// The device that REPRISE_DEVICE names, or the best.
const Device& test_device();

/// The outputs, from the host's evaluator.
std::vector<Tensor> evaluated(const ir::Program& program, const std::vector<Tensor>& inputs);

/// A program's inputs and expected results at some values of its symbols.
struct Sample {
  Shape values;
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
};
/// At Programs::samples. `program` was made from `programs`.
std::vector<Sample> samples_of(const Programs& programs, const ir::Program& program);

/// Runs and compares as below, for a schedule that the test has made itself.
void expect_results(const LoadedProgram& loaded, const std::vector<Sample>& samples, double tolerance);

/// Runs the program on the device, as a graph and as plain launches, and compares with the host's evaluator. Integers
/// must be equal, and floats within `tolerance` times one plus the expected magnitude. A program with symbols runs at
/// each of Programs::samples. Gives the number of kernels.
std::size_t expect_as_evaluated(const Programs& programs, const std::vector<ir::Value>& outputs, double tolerance,
                                ProgramLoader* loader = nullptr);

}  // namespace reprise::testing
