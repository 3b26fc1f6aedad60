#include "runtime/differential.hpp"

#include <algorithm>
#include <cmath>

#include "core/shape.hpp"
#include "ir/evaluator.hpp"
#include "ir/extract.hpp"
#include "runtime/bound_schedule.hpp"

namespace reprise::testing {
namespace {

template <class T>
long double number(T element) {
  if constexpr (std::is_arithmetic_v<T>) {
    return element;
  } else {
    return static_cast<float>(element);
  }
}

::testing::AssertionResult is_near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return ::testing::AssertionFailure() << "the result is " << name_of(actual.type()) << to_string(actual.shape());
  }
  return visit_type(actual.type(), [&]<class T>(std::type_identity<T>) {
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const long double got = number(actual.values<T>()[i]);
      const long double wanted = number(expected.values<T>()[i]);
      const bool is_close = is_float(actual.type()) && std::isfinite(wanted) &&
                            std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted));
      if (got != wanted && !is_close && !(std::isnan(got) && std::isnan(wanted))) {
        return ::testing::AssertionFailure() << "element " << i << " of " << name_of(actual.type())
                                             << to_string(actual.shape()) << " is " << got << ", not " << wanted;
      }
    }
    return ::testing::AssertionSuccess();
  });
}

}  // namespace

const Device& test_device() {
  static const Device device = Device::best();
  return device;
}

std::vector<Tensor> evaluated(const ir::Program& program, const std::vector<Tensor>& inputs) {
  ir::Evaluator evaluator{program, [&](std::int64_t index) { return inputs[index]; }};
  std::vector<Tensor> results;
  results.reserve(program.outputs.size());
  for (const ir::Value output : program.outputs) results.push_back(evaluator.evaluate(output));
  return results;
}

std::vector<Sample> samples_of(const Programs& programs, const ir::Program& program) {
  std::vector<Sample> samples;
  for (const Shape& values : programs.samples()) {
    const std::vector<Tensor> inputs = programs.inputs_at(values);
    samples.push_back({values, inputs, evaluated(values.empty() ? program : ir::specialize(program, values), inputs)});
  }
  return samples;
}

void expect_results(const LoadedProgram& loaded, const std::vector<Sample>& samples, double tolerance) {
  runtime::BoundSchedule bound{test_device(), loaded, samples.at(0).values};
  const Stream stream{test_device()};
  for (const auto& [values, inputs, expected] : samples) {
    SCOPED_TRACE("symbols " + to_string(values));
    bound.resize(values);
    for (std::size_t i = 0; i < inputs.size(); ++i) bound.set_input(i, inputs[i]);
    for (const bool as_graph : {true, false}) {
      for (const Tensor& output : bound.outputs())
        std::fill_n(const_cast<std::byte*>(output.bytes().data()), output.bytes().size(), std::byte{0x71});
      bound.start(stream, as_graph);
      bound.wait();
      EXPECT_EQ(bound.take_fault(), std::nullopt);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        EXPECT_TRUE(is_near(bound.outputs()[i], expected[i], tolerance)) << "output " << i;
      }
    }
  }
}

std::size_t expect_as_evaluated(const Programs& programs, const std::vector<ir::Value>& outputs, double tolerance,
                                ProgramLoader* loader) {
  const ir::Program program = programs.with_outputs(outputs);
  ProgramLoader own{test_device()};
  const LoadedProgram loaded = (loader != nullptr ? *loader : own).load(program);
  expect_results(loaded, samples_of(programs, program), tolerance);
  return loaded.schedule.launches.size();
}

}  // namespace reprise::testing
