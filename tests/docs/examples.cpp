// Runs the manual's C++ blocks. Each is included after the variables that it needs, and before a check of its result.
// test_docs.py writes the blocks and the models into the current folder, then builds and runs this program.
#include <dlpack/dlpack.h>

#include <algorithm>
#include <cassert>
#include <cstdlib>
#include <fstream>
#include <reprise/dlpack.hpp>
#include <reprise/hip.hpp>
#include <reprise/reach.hpp>
#include <reprise/session.hpp>

namespace {

constexpr unsigned n = 256;
constexpr const char* kKernels = R"(
#define EACH const unsigned i = blockIdx.x * blockDim.x + threadIdx.x
extern "C" __global__ void scale(float* x, float gain) { EACH; x[i] *= gain; }
extern "C" __global__ void twice(float* x) { EACH; x[i] *= 2; }
extern "C" __global__ void product(const float* x, float* y) { EACH; y[i] *= x[i]; })";

reprise::Function kernel(const reprise::Device& gpu, std::string_view name) {
  return reprise::Module::compile(gpu, kKernels).function(name);
}

reprise::Pinned<float> filled(const reprise::Device& gpu, float value, std::size_t count = n) {
  reprise::Pinned<float> array{gpu, count};
  std::ranges::fill(array, value);
  return array;
}

bool all_are(std::span<const float> values, float expected) {
  return !values.empty() && std::ranges::count(values, expected) == std::ssize(values);
}

bool file_has(const char* path, std::string_view text) {
  std::string content;
  std::getline(std::ifstream{path}, content, '\0');
  return content.find(text) != std::string::npos;
}

/// What another library does: a launch through HIP itself.
void scale_natively(const reprise::Function& scale, float* x, unsigned count, float gain, hipStream_t stream) {
  void* arguments[] = {&x, &gain};
  const hipError_t status =
      hipModuleLaunchKernel(reprise::hip::handle(scale), count / n, 1, 1, n, 1, 1, 0, stream, arguments, nullptr);
  assert(status == hipSuccess);
}

// The encoder adds 1 to each id.

void readme() {
  const std::vector<std::int64_t> ids(128, 6);
#include "README/reprise.cpp"
  assert(all_are(results.at("logits").values<float>(), 7));
}

void models() {
#include "models/models.cpp"
  assert(all_are(logits, 1));

  int turn = 0;
  std::vector<float> seen;
  const auto fill = [&](std::span<std::int64_t> next) { return std::ranges::fill(next, turn), ++turn <= 3; };
  const auto use = [&](std::span<const float> last) { seen.push_back(last.back()); };
#include "models/hot-loops.cpp"
  assert((seen == std::vector<float>{1, 2, 3}));

#include "models/warming-up.cpp"
  assert(report.plans == 8);

  const std::vector<std::vector<std::int64_t>> requests{{1, 2, 3, 4}, std::vector<std::int64_t>(300, 8)};
#include "models/a-plan-for-a-range.cpp"
  assert((seen == std::vector<float>{1, 2, 3, 5, 9}));
}

// The decoder appends its ids to its state, and gives the state's shape.
void state(const reprise::Device& gpu) {
  const auto model = reprise::Model::load(gpu, "decoder.onnx");
  const reprise::Tensor prompt{reprise::ElementType::float16, {1, 6, 3, 64}};
  const reprise::Tensor token{reprise::ElementType::float16, {1, 6, 1, 64}};
#include "models/state.cpp"
  const reprise::Tensor none{reprise::ElementType::float16, {1, 6, 0, 64}};
  assert(session.run({{"ids", prompt}, {"past", none}}).at("shape").values<std::int64_t>()[2] == 3);
  assert(session.run({{"ids", token}}).at("shape").values<std::int64_t>()[2] == 4);
}

// The masker negates its frame.
void plan_in_a_graph(const reprise::Device& gpu) {
  const reprise::Plan plan = reprise::Session{reprise::Model::load(gpu, "masker.onnx")}.prepare();
  const reprise::Kernel<const float*, float*> window{kernel(gpu, "product")}, apply = window;
  const auto samples = filled(gpu, 2), frame = filled(gpu, 3), mask = filled(gpu, 0), spectrum = filled(gpu, 5);
  reprise::Graph graph{gpu};
#include "models/inside-your-own-graph.cpp"
  graph.instantiate().replay(reprise::Stream{gpu}).wait();
  assert(all_are(spectrum.span(), -30));
}

// The filter is a causal convolution of 3 taps.
void receptive_field(const reprise::Device& gpu) {
  const auto model = reprise::Model::load(gpu, "filter.onnx");
#include "models/receptive-fields.cpp"
  assert(first == 4093 && last == 4095);
}

void device_memory(const reprise::Device& gpu) {
  reprise::Session session{reprise::Model::load(gpu, "encoder.onnx")};
  std::int64_t id = 0;
  std::vector<float> seen;
  const auto produce = [&](const reprise::Memory& to, const reprise::Stream& on) {
    const std::vector<std::int64_t> next(128, id += 10);
    on.upload(std::as_bytes(std::span{next}), to);
  };
  const auto consume = [&](const reprise::Memory& from, const reprise::Stream& on) {
    std::vector<float> values(128);
    on.download(from, std::as_writable_bytes(std::span{values}));
    seen.push_back(values.back());
  };
#include "device-memory/one-run.cpp"

#include "device-memory/a-hot-loop.cpp"
  assert((seen == std::vector<float>{11, 21, 31, 41}));
}

void tuning(const reprise::Device& gpu) {
  const auto model = reprise::Model::load(gpu, "encoder.onnx", {.tuning_file = "tuning.json"});
  const std::vector<std::int64_t> ids(128, 6);
  const reprise::Tensors inputs{{"ids", reprise::view(ids, {1, 128})}};
#include "tuning/tuning.cpp"
  plan.replay(reprise::Stream{gpu}).wait();
  assert(report.microseconds_before > 0 && all_are(plan.output<float>("logits"), 7));
}

void graphs() {
#include "graphs/graphs.cpp"
  assert(all_are(out.span(), 0.5F));
#include "graphs/looking-at-a-graph.cpp"
  assert(file_has("graph.dot", "gain") && file_has("trace.json", "gain"));
#include "exporting/exporting-a-graph.cpp"
  assert(file_has("bug/graph.txt", "gain"));
}

void changing_values(const reprise::Device& gpu) {
  const reprise::Kernel<float*, float> scale{kernel(gpu, "scale")};
  const auto samples = filled(gpu, 2), other_samples = filled(gpu, 6);
  const reprise::Stream stream{gpu};
  reprise::Graph graph{gpu};
#include "graphs/changing-values.cpp"
  stream.wait();
  assert(all_are(samples.span(), 2) && all_are(other_samples.span(), 3));
}

void conditionals(const reprise::Device& gpu) {
  const char* source = "__global__ void halve(float* value, int* goes_on) { *goes_on = (*value /= 2) > 1; }";
  const auto halve = reprise::Module::compile(gpu, source).kernel<float*, int*>("halve");
  const auto value = filled(gpu, 96, 1);
  const reprise::Buffer<int> goes_on{gpu, 1};
  const reprise::Stream stream{gpu};
#include "conditionals/loops-and-branches-in-a-graph.cpp"
  assert(value[0] == 0.75F);
}

void modules(const reprise::Device& gpu) {
  const char* source = R"(
    __device__ float taps[TAPS];
    namespace dsp { template <class T, int N> __global__ void sum(const T* x, T* y) { *y = x[N - 1] + taps[0]; } })";
  std::filesystem::create_directory("include");
#include "modules/modules.cpp"
  assert(sum.parameter_sizes()->size() == 2 && taps.size_bytes() == 64 * sizeof(float) && !built.functions().empty());
}

void streams(const reprise::Device& gpu) {
  const reprise::Buffer<float> input{gpu, n}, output{gpu, n};
  reprise::Graph graph{gpu};
  graph.copy(input, output);
  reprise::Executable executable = graph.instantiate();
  std::vector<float> samples(n, 4), result(n);
#include "streams/streams-events-and-transfers.cpp"
  assert(result == samples);

  const reprise::Stream producer{gpu}, consumer{gpu};
  std::ranges::fill(samples, 9);
  producer.upload(std::as_bytes(std::span{samples}), input);
#include "streams/events.cpp"
  consumer.download(input, std::as_writable_bytes(std::span{result}));
  assert(result == samples);
}

void dlpack(const reprise::Device& gpu) {
  const reprise::Buffer<float> buffer{gpu, 64 * 128};
  const reprise::Tensor host_tensor{reprise::ElementType::int64, {1, 128}};
  const auto theirs = filled(gpu, 1);
  DLManagedTensor* managed = reprise::to_dlpack(gpu, {theirs, reprise::ElementType::float32, {n}});
  DLManagedTensor* managed_on_host = reprise::to_dlpack(host_tensor);
#include "interop/dlpack.cpp"
  assert(x.memory.device_address() == theirs.device_address() && y->dl_tensor.data == buffer.device_address());
  assert(ids.bytes().data() == host_tensor.bytes().data() && logits->dl_tensor.shape[1] == 128);
  y->deleter(y);
  logits->deleter(logits);
}

void captured_library(const reprise::Device& gpu) {
  const reprise::Function scale = kernel(gpu, "scale");
  hipStream_t blas = nullptr;
  const auto rocblas_set_stream = [](hipStream_t& handle, hipStream_t stream) { handle = stream; };
  const auto rocblas_sscal = [&](hipStream_t handle, unsigned count, const float* alpha, float* x, int /*step*/) {
    scale_natively(scale, x, count, *alpha, handle);
  };
  const float half = 0.5F;
  const auto wet = filled(gpu, 6, 1024);
  reprise::Graph graph{gpu};
#include "graphs/nodes.cpp"
  assert(all_are(wet.span(), 6));
  graph.instantiate().replay(reprise::Stream{gpu}).wait();
  assert(all_are(wet.span(), 3));
}

void native_objects(const reprise::Device& gpu) {
  const reprise::Kernel<float*> window{kernel(gpu, "twice")};
  const reprise::Function scale = kernel(gpu, "scale");
  const auto their_fft = [&](float* x, hipStream_t on) { scale_natively(scale, x, n, 3, on); };
  const auto theirs = filled(gpu, 1);
  const reprise::Stream owner{gpu};
  float* their_pointer = theirs.data();
  hipStream_t their_stream = reprise::hip::handle(owner);
#include "interop/native-objects.cpp"
  assert(all_are(theirs.span(), 6));
}

}  // namespace

int main() {
  ::setenv("REPRISE_HIP_PATH", STAND_IN, 1);
  const reprise::Device cpu = reprise::Device::best(), stand_in = reprise::Device::open("hip");
  for (const auto example : {readme, models, graphs}) example();
  for (const auto example : {state, plan_in_a_graph, receptive_field, device_memory, tuning}) example(cpu);
  for (const auto example : {changing_values, conditionals, modules, streams, dlpack}) example(cpu);
  for (const auto example : {captured_library, native_objects}) example(stand_in);
}
