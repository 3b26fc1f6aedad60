#include "runtime/compile_ahead.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "core/log.hpp"
#include "core/thread_pool.hpp"
#include "graph/services.hpp"
#include "module/compile.hpp"
#include "onnx/reader.hpp"
#include "plan/units.hpp"
#include "runtime/branches.hpp"
#include "runtime/compile_options.hpp"
#include "runtime/cover.hpp"
#include "runtime/executor.hpp"
#include "runtime/signature.hpp"

namespace reprise {
namespace runtime {
namespace {

SharedBytes shared(std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {*owner, owner};
}

class AheadCompiler {
 public:
  AheadCompiler(const onnx::Model& model, const CompileModelOptions& options) : model_{model}, options_{options} {}

  plan::StoredModel run() && {
    std::set<std::size_t> state;
    for (const plan::Link& link : links_) state.insert(link.input);
    const ValidShape valid = learn_ties(model_, space_, state);
    std::vector<CoveredPlan> covered = plans_of(valid, state);
    for (const CoveredPlan& each : covered) {
      for (std::size_t place = 0; place < space_.input_count(); ++place)
        largest_input_ = std::max(largest_input_, element_count(space_.shape_at(place, each.most)));
    }
    for_each_index(covered.size(), core_count(), [&](std::size_t i, std::size_t /*worker*/) { complete(covered[i]); });

    plan::StoredModel stored{
        .holds = summary(std::ranges::any_of(covered, [](auto& each) { return each.plan.has_cuts(); })),
        .target = builder_.target().name,
        .largest_cluster = builder_.target().largest_cluster,
        .ends = {.graph = {.inputs = inputs(), .outputs = model_.graph.outputs}, .files = model_.files},
        .plans = take_plans(covered)};
    if (follows_samples_)
      log::warning("the data can lead to too many branches, so only those near the samples' are compiled");
    compile_kernels(stored);
    return stored;
  }

 private:
  bool is_range() const { return std::ranges::any_of(space_.variables, &ShapeSpace::Variable::varies); }
  std::int64_t most_data_size() const {
    constexpr std::int64_t kUsual = 4096;
    return options_.most_data_size > 0 ? options_.most_data_size : std::max(kUsual, largest_input_);
  }

  /// A range gets the plans of Session::run, and one shape that of Session::prepare.
  std::vector<CoveredPlan> plans_of(const ValidShape& valid, const std::set<std::size_t>& state) {
    Steps steps;
    const Signatures::Kind kind = is_range() ? Signatures::Kind::open : Signatures::Kind::clipped;
    return cover(builder_, {model_, space_, kind, state}, valid, steps, links_);
  }

  void complete(CoveredPlan& covered) {
    plan::Plan& plan = covered.plan;
    // A bucket may reach past the range, where nothing was checked.
    std::vector<ir::Range>& ranges = plan.segments.at(plan::kFirstSegment).lowered.assumptions.guards.ranges;
    auto range = ranges.begin();
    for (std::size_t place = 0; place < plan.signature.size(); ++place) {
      for (std::size_t axis = 0; axis < space_.axes(place).size(); ++axis) {
        if (!plan.signature[place].is_open(axis)) continue;
        const ir::Range own = space_.variables[space_.axes(place)[axis]].range;
        *range = {std::max(range->least, own.least), std::min(range->most, own.most)};
        ++range;
      }
    }
    if (!plan.has_cuts()) return;
    std::optional<plan::Plan> sampled;
    const auto sample = [&]() -> const plan::Plan& {
      return sampled ? *sampled : sampled.emplace(run_samples(covered));
    };
    if (!add_branches(builder_, plan, {model_, starts_of(covered), most_data_size(), sample})) follows_samples_ = true;
  }

  std::vector<Tensor> values_at(const ShapeSpace::Point& point) const {
    std::vector<Tensor> values(space_.input_count());
    for (std::size_t place = 0; place < values.size(); ++place) values[place] = space_.value_at(place, point);
    return values;
  }

  /// Guards after a cut may be about multiples of a stride, so each variable takes a run of values.
  std::vector<std::vector<std::int64_t>> starts_of(CoveredPlan& covered) const {
    constexpr std::int64_t kLongestStride = 32;
    std::vector<ShapeSpace::Point> points{covered.most, covered.least};
    for (std::size_t variable = 0; variable < space_.variables.size(); ++variable) {
      const std::int64_t lowest =
          std::max(space_.variables[variable].range.least, covered.most[variable] - kLongestStride);
      for (std::int64_t value = lowest; value < covered.most[variable] && space_.variables[variable].is_free(); ++value)
        points.emplace_back(covered.most)[variable] = value;
    }
    std::vector<std::vector<std::int64_t>> starts;
    for (ShapeSpace::Point& point : points) {
      if (!space_.apply_ties(point)) continue;
      const std::vector<Tensor> inputs = values_at(point);
      std::vector<std::int64_t> values;
      if (covered.plan.serves([&](std::size_t place) -> const Shape& { return inputs[place].shape(); },
                              [&](std::size_t place) -> const Tensor& { return inputs[place]; }, values)) {
        starts.push_back(std::move(values));
      }
    }
    return starts;
  }

  /// The plan that the samples lead to at both ends of a bucket, on any device.
  plan::Plan run_samples(const CoveredPlan& covered) {
    const std::scoped_lock lock{mutex_};
    if (!loaded_) {
      loaded_ = std::make_shared<LoadedModel>(options_.device ? *options_.device : Device::best(), model_,
                                              ModelOptions{.cache_dir = options_.model.cache_dir});
    }
    const Stream stream{loaded_->device()};
    Executor executor{
        loaded_, std::make_shared<Workspace>(loaded_->device(), std::vector<plan::Link>{}), covered.plan.signature, {}};
    for (const ShapeSpace::Point& point : {covered.most, covered.least}) {
      const std::vector<Tensor> values = values_at(point);
      std::vector<TensorRef> inputs(values.size());
      std::ranges::transform(values, inputs.begin(), [](const Tensor& value) { return TensorRef{.host = &value}; });
      if (!executor.accept(inputs, IoPlacement::pinned)) continue;
      for (std::size_t place = 0; place < inputs.size(); ++place) executor.set_input(stream, place, inputs[place]);
      executor.start(stream, false);
      executor.wait();
    }
    return executor.plan();
  }

  ShapeRange range_of(std::size_t place) const {
    ShapeRange range;
    for (const std::size_t variable : space_.axes(place)) {
      range.least.push_back(space_.variables[variable].range.least);
      range.most.push_back(space_.variables[variable].range.most);
    }
    return range;
  }

  /// As the model declares them, but an extent that has only one value is fixed.
  std::vector<onnx::ValueInfo> inputs() const {
    std::vector<onnx::ValueInfo> all = model_.graph.inputs;
    for (std::size_t place = 0; place < all.size(); ++place) {
      const auto [least, most] = range_of(place);
      all[place].has_rank = true;
      all[place].shape = most;
      all[place].symbols.resize(most.size());
      for (std::size_t axis = 0; axis < most.size(); ++axis) {
        if (least[axis] != most[axis]) all[place].shape[axis] = -1;
      }
    }
    return all;
  }

  std::string summary(bool has_cuts) const {
    std::vector<std::string> parts;
    for (std::size_t place = 0; place < space_.input_count(); ++place)
      parts.push_back(fmt::format("{}={}", space_.input(place).name, to_string(range_of(place))));
    if (has_cuts) parts.push_back(fmt::format("sizes from data up to {}", most_data_size()));
    if (follows_samples_) parts.emplace_back("the branches near those of its samples");
    for (const auto& [output, input] : options_.state) parts.push_back(fmt::format("the state {}={}", output, input));
    return parts.empty() ? "a model without inputs" : fmt::format("{}", fmt::join(parts, ", "));
  }

  void compile_kernels(plan::StoredModel& stored) const {
    std::set<std::string_view> known;
    plan::Unit all;
    std::string headers;
    for (const plan::Plan& plan : stored.plans) {
      for (const auto& source : plan.sources()) {
        if (headers.empty()) headers = plan::headers_of(*source);
        std::ranges::copy_if(plan::kernels_of(*source), std::back_inserter(all),
                             [&](const plan::KernelText& kernel) { return known.insert(*kernel.name).second; });
      }
    }
    // The grouping does not follow this machine's cores, so that all machines write the same files.
    const std::vector<plan::Unit> units = plan::deal_out(std::move(all), 1);
    const std::filesystem::path& cache = options_.model.cache_dir;
    stored.services = shared(detail::compile_services(stored.target, cache));
    stored.services_digest = detail::services_digest();
    stored.modules.resize(units.size());
    for_each_index(units.size(), core_count(), [&](std::size_t i, std::size_t /*worker*/) {
      stored.modules[i].code =
          shared(compile_code_object(stored.target, headers + plan::text_of(units[i]), model_compile_options(cache)));
      for (const plan::KernelText& kernel : units[i]) stored.modules[i].functions.push_back(*kernel.name);
    });
  }

  plan::Builder make_builder() const {
    const compiler::Target target = target_for(options_.arch, options_.device, options_.model);
    const std::string device = options_.device ? options_.device->info().name : "";
    return plan::Builder{target, TuningStore{model_, device, target.name, options_.model}.answers()};
  }

  const onnx::Model& model_;
  const CompileModelOptions& options_;
  plan::Builder builder_ = make_builder();
  ShapeSpace space_{model_.graph, options_.shapes, options_.values};
  std::vector<plan::Link> links_ =
      links_of(describe(model_.graph.inputs), describe(model_.graph.outputs), options_.state);
  std::int64_t largest_input_ = 0;
  std::atomic<bool> follows_samples_ = false;
  std::mutex mutex_;
  std::shared_ptr<LoadedModel> loaded_;
};

}  // namespace

compiler::Target target_for(const std::string& arch, const std::optional<Device>& device, const ModelOptions& options) {
  if (arch.empty() != device.has_value())
    fail(ErrorCode::invalid_argument, "give either an architecture or a device to compile for");
  return with_precision(device ? target_of(device->info()) : compiler::target_for(arch), options);
}

plan::StoredModel compile_ahead(const onnx::Model& model, const CompileModelOptions& options) {
  if (options.most_data_size < 0 || options.most_data_size > kMaxElements)
    fail(ErrorCode::invalid_argument, "the largest size from data cannot be {}", options.most_data_size);
  return AheadCompiler{model, options}.run();
}

CompileModelReport compile_into(const onnx::Model& model, const std::filesystem::path& folder,
                                const CompileModelOptions& options) {
  const plan::StoredModel stored = compile_ahead(model, options);
  const plan::Files files = plan::files_of(stored);
  plan::write_folder(folder, files);
  CompileModelReport report{stored.target, stored.plans.size(), 0, files.end()[-2].bytes.size()};
  for (const plan::Plan& plan : stored.plans) {
    for (const plan::ProgramStep& each : plan::program_steps(plan))
      report.launches += each.program.calls.size() * each.repeats;
  }
  return report;
}

}  // namespace runtime

CompileModelReport compile_model(const std::filesystem::path& model, const std::filesystem::path& folder,
                                 const CompileModelOptions& options) {
  forking::require_parent();
  onnx::Model source = onnx::read_model(model, options.model.limits);
  ops::require_supported(source);
  std::vector<std::string> named;
  for (const onnx::ValueInfo& input : source.graph.optional_inputs) {
    if (options.shapes.contains(input.name) || options.values.contains(input.name) ||
        std::ranges::count(options.state, input.name, &Feedback::input) != 0) {
      named.push_back(input.name);
    }
  }
  return runtime::compile_into(onnx::with_inputs(std::move(source), named), folder, options);
}

}  // namespace reprise
