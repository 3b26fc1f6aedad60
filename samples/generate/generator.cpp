#include "generator.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <string>

namespace reprise::embedded {
extern const std::string_view sampling_kernel;
}

namespace {

using reprise::ElementType;

/// A prompt goes through the model in pieces, since each of its tokens has a row of logits.
constexpr std::int64_t kLongestPiece = 512;
constexpr std::string_view kPast = "past_key_values";

reprise::TensorInfo logits_of(const reprise::Model& model) {
  const auto found = std::ranges::find(model.outputs(), "logits", &reprise::TensorInfo::name);
  if (found == model.outputs().end() || found->shape.size() != 3 || found->shape[2] < 1)
    throw std::runtime_error{"the model must have an output 'logits' of the shape [batch, tokens, vocabulary]"};
  if (found->type != ElementType::float32 && found->type != ElementType::float16 &&
      found->type != ElementType::bfloat16)
    throw std::runtime_error{"the logits must be float32, float16 or bfloat16"};
  return *found;
}

reprise::Function sampling_kernel(const reprise::Device& device, ElementType type) {
  const reprise::CompileOptions options{.name = "sampling.hip",
                                        .defines = {type == ElementType::float32 ? "LOGIT_BITS=32" : "LOGIT_BITS=16",
                                                    type == ElementType::bfloat16 ? "IS_BFLOAT=1" : "IS_BFLOAT=0"}};
  // The build has joined sampling.hpp and sampling.hip.
  return reprise::Module::compile(device, reprise::embedded::sampling_kernel, options).function("sample");
}

}  // namespace

Generator::Generator(const reprise::Model& model, std::int64_t capacity, std::int64_t head_size, Sampling sampling)
    : device_{model.device()},
      session_{model},
      capacity_{capacity},
      sampling_{sampling},
      logits_info_{logits_of(model)},
      tokens_(device_, kLongestPiece),
      positions_(device_, kLongestPiece),
      mask_(device_, capacity),
      logits_{reprise::Memory::device(
          device_, reprise::bytes_of(logits_info_.type, std::min(capacity, kLongestPiece) * logits_info_.shape[2]))},
      sample_{sampling_kernel(device_, logits_info_.type)} {
  for (const reprise::TensorInfo& input : model.inputs()) {
    takes_positions_ = takes_positions_ || input.name == "position_ids";
    if (!input.name.starts_with(kPast)) continue;
    const std::int64_t width = input.shape.size() == 4 && input.shape[3] > 0 ? input.shape[3] : head_size;
    if (input.shape.size() != 4 || input.shape[1] < 1 || width < 1)
      throw std::runtime_error{"the heads of '" + input.name + "' and their size are not known"};
    // Rows that are not in use may hold anything, so the memory is not cleared.
    const auto memory =
        reprise::Memory::device(device_, reprise::bytes_of(input.type, input.shape[1] * capacity * width));
    pasts_[input.name] = {memory, input.type, {1, input.shape[1], capacity, width}};
    presents_["present" + input.name.substr(kPast.size())] = memory;
  }
  if (pasts_.empty()) throw std::runtime_error{"the model has no inputs whose names start with 'past_key_values'"};
  const std::vector<std::int64_t> ones(capacity, 1);
  stream_.upload(std::as_bytes(std::span{ones}), mask_);
  record_step();
}

/// One graph serves every length: the mask's shape tells the model how many rows are in use.
void Generator::record_step() {
  reprise::ShapeRanges ranges{{"input_ids", {{1, 1}, {1, 1}}}, {"attention_mask", {{1, 2}, {1, capacity_}}}};
  reprise::Bindings inputs{{"input_ids", tokens_.subarray(0, 1)}, {"attention_mask", mask_}};
  if (takes_positions_) {
    ranges["position_ids"] = ranges.at("input_ids");
    inputs["position_ids"] = positions_.subarray(0, 1);
  }
  for (const auto& [name, past] : pasts_) {
    ranges[name] = {past.shape, past.shape};
    inputs[name] = past.memory;
  }
  reprise::Bindings outputs = presents_;
  outputs["logits"] = logits_;
  plan_ = session_.prepare_range(ranges, {}, inputs, outputs);

  reprise::Graph graph{device_};
  plan_->add_to(graph);
  add_sampling(graph, logits_);
  step_ = graph.instantiate();
}

void Generator::add_sampling(reprise::Graph& graph, const reprise::Memory& logits) const {
  graph.launch(sample_, {1, kSamplingThreads}, logits, logits_info_.shape[2], draw_, tokens_, positions_, drawn_);
}

std::int64_t Generator::draw_with(reprise::Executable& graph) {
  graph.set(draw_, Draw{seeds_(), length_, sampling_.temperature, sampling_.top_k});
  graph.replay(stream_).wait();
  has_drawn_ = true;
  return drawn_[0];
}

std::int64_t Generator::step() {
  if (!has_drawn_ || room() < 1) throw std::runtime_error{"a step needs a prompt before it, and room in the cache"};
  plan_->resize({{"attention_mask", {1, ++length_}}}, *step_);
  const std::int64_t token = draw_with(*step_);
  plan_->check();
  return token;
}

/// Returns their logits.
reprise::DeviceTensor Generator::feed(std::span<const std::int64_t> tokens) {
  const auto row_of = [&](const reprise::Buffer<std::int64_t>& buffer, std::int64_t count) {
    return reprise::DeviceTensor{buffer.subarray(0, count), ElementType::int64, {1, count}};
  };
  const std::int64_t count = std::ssize(tokens);
  reprise::DeviceTensors inputs = pasts_;
  inputs["attention_mask"] = row_of(mask_, length_ + count);
  stream_.upload(std::as_bytes(tokens), (inputs["input_ids"] = row_of(tokens_, count)).memory);
  if (takes_positions_) {
    std::vector<std::int64_t> positions(count);
    std::iota(positions.begin(), positions.end(), length_);
    stream_.upload(std::as_bytes(std::span{positions}), (inputs["position_ids"] = row_of(positions_, count)).memory);
  }
  reprise::Bindings outputs = presents_;
  outputs["logits"] = logits_;
  const reprise::DeviceTensors results = session_.run(stream_, inputs, outputs);
  length_ += count;
  return results.at("logits");
}

std::int64_t Generator::append(std::span<const std::int64_t> tokens) {
  std::vector<std::int64_t> all{tokens.begin(), tokens.end()};
  if (has_drawn_) all.insert(all.begin(), drawn_[0]);
  if (all.empty()) throw std::runtime_error{"the prompt is empty"};
  if (std::ssize(all) > room())
    throw std::runtime_error{"the text has more tokens than the capacity of " + std::to_string(capacity_)};
  reprise::Memory logits;
  for (std::size_t first = 0; first < all.size(); first += kLongestPiece)
    logits = feed(std::span{all}.subspan(first, std::min<std::size_t>(kLongestPiece, all.size() - first))).memory;
  const std::size_t row = reprise::bytes_of(logits_info_.type, logits_info_.shape[2]);
  reprise::Graph graph{device_};
  add_sampling(graph, logits.slice(logits.size_bytes() - row, row));
  reprise::Executable first = graph.instantiate();
  return draw_with(first);
}
