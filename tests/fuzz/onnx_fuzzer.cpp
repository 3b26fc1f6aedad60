// Reads a model, lowers it, and runs it on the host if it is small. Any failure but a plain refusal is a finding.
#include <cstdio>
#include <cstdlib>

#include "../ops/host_run.hpp"
#include "core/element_type.hpp"
#include "ir/host_math.hpp"
#include "ir/host_weights.hpp"
#include "onnx/reader.hpp"
#include "onnx_mutator.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace {

using namespace reprise;
namespace mutation = testing::mutation;

// Sizes stay free, since large ones are what overflows.
constexpr Limits kLimits{
    .nodes = 200, .nesting = 6, .rank = 12, .tensor_bytes = SIZE_MAX, .folded_bytes = 1 << 20, .loop_iterations = 100};
constexpr double kMostElements = 20'000;

struct TooLarge {};

/// Ends a run that would take long, as that of a valid model may.
class Effort {
 public:
  void operator()(const lowering::Segment& segment) {
    double iterations = 1;
    for (const lowering::Step& step : segment.steps) {
      if (const auto* repeat = std::get_if<lowering::Repeat>(&step))
        iterations *= static_cast<double>(repeat->iterations.most());
    }
    spent_ += kMostElements / 10;
    for (const lowering::SlotInfo& slot : segment.slots) spent_ += static_cast<double>(slot.bytes()) / 8;
    for (const ir::Program& program : segment.programs) {
      ir::verify(program);
      for (const ir::Node& node : program.nodes) spent_ += iterations * static_cast<double>(node.size.most() + 10);
    }
    if (spent_ > kMostElements) throw TooLarge{};
    for (const ir::Program& program : segment.programs) {
      for (const ir::Value output : program.outputs) {
        if (program[output].is_constant) ir::WeightEvaluator{program}.evaluate(output);
      }
    }
  }

 private:
  double spent_ = 0;
};

/// 0, 1, 0, 1 and so on, which serve as indices, shapes and conditions.
Tensor value_for(const ops::InputSignature& input) {
  Tensor bits{ElementType::boolean, input.shape};
  for (std::size_t i = 0; i < bits.size(); ++i) bits.mutable_values<bool>()[i] = (bits.size() - i) % 2 == 1;
  return is_packed_type(input.type) ? Tensor{input.type, input.shape} : ir::host::cast(bits, input.type);
}

void lower_and_run(const onnx::Model& model) {
  ops::require_supported(model);
  std::vector<ops::InputSignature> inputs;
  double elements = 0;
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    double count = 1;
    for (std::int64_t& extent : inputs.emplace_back(ops::InputSignature{input.type, input.shape}).shape) {
      if (extent < 0) extent = 2;
      count *= static_cast<double>(extent);
    }
    elements += count;
  }
  if (elements <= kMostElements) {
    std::vector<Tensor> values;
    std::ranges::transform(inputs, std::back_inserter(values), value_for);
    const testing::HostRun run{model, values, Effort{}};
    return;
  }
  ops::NodeNames names;
  ops::lower(model, inputs, names, [](const lowering::Segment& segment) {
    std::ranges::for_each(segment.programs, ir::verify);
    return std::nullopt;
  });
}

std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Gives the size, which is 0 if the model does not fit.
std::size_t write(const mutation::Fields& model, std::uint8_t* to, std::size_t room) {
  const std::string bytes = mutation::serialize(model);
  if (bytes.size() > room) return 0;
  std::ranges::copy(bytes, to);
  return bytes.size();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  lower_and_run(onnx::read_model_bytes(std::as_bytes(std::span{data, size}), kLimits));
  return 0;
} catch (const TooLarge&) {
  return 0;
} catch (const Error& error) {
  if (error.code() != ErrorCode::internal && error.code() != ErrorCode::out_of_memory) return 0;
  std::fprintf(stderr, "%s\n", error.what());
  std::abort();
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                               unsigned seed) try {
  if (seed % 8 == 0) return LLVMFuzzerMutate(data, size, room);
  mutation::Fields model = mutation::parse(text_of(data, size));
  mutation::Mutator{seed}.mutate(model);
  return write(model, data, room);
} catch (const protozero::exception&) {
  return LLVMFuzzerMutate(data, size, room);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second, std::size_t second_size, std::uint8_t* to,
                                                 std::size_t room, unsigned seed) try {
  if (seed % 4 != 0) return 0;
  mutation::Fields model = mutation::parse(text_of(first, first_size));
  mutation::Fields donor = mutation::parse(text_of(second, second_size));
  mutation::Mutator{seed}.cross(model, donor);
  return write(model, to, room);
} catch (const protozero::exception&) {
  return 0;
}
