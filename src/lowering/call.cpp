#include "lowering/call.hpp"

#include <algorithm>

#include "ir/host_math.hpp"
#include "lowering/engine.hpp"
#include "lowering/nibbles.hpp"
#include "onnx/element_type.hpp"

namespace reprise::lowering {
namespace {

template <class T>
std::vector<T> elements_of(const Tensor& tensor) {
  const Tensor converted = ir::host::cast(tensor, element_type_of<T>());
  return {converted.values<T>().begin(), converted.values<T>().end()};
}

template <class T>
Tensor copy_of(const std::vector<T>& values) {
  Tensor tensor{element_type_of<T>(), {std::ssize(values)}};
  std::ranges::copy(values, tensor.mutable_values<T>().begin());
  return tensor;
}

}  // namespace

void unsupported(std::string_view what) { fail(ErrorCode::unsupported, "{}{}", what, kNotSupported); }

void require_within(double amount, std::int64_t limit, std::string_view what) {
  if (amount <= static_cast<double>(limit)) return;
  fail(ErrorCode::unsupported, "{:.0f} {} are more than the limit of {}", amount, what, limit);
}

void require_within(const Dim& amount, std::int64_t limit, std::string_view what) {
  if (amount > limit) require_within(static_cast<double>(amount.example()), limit, what);
}

Call::Call(Engine& engine, const Scope& scope, const onnx::Node& node, std::vector<std::optional<AnyValue>> inputs)
    : engine_{engine}, scope_{scope}, node_{node}, inputs_{std::move(inputs)} {}

std::int64_t Call::opset() const { return scope_.opset; }
const Limits& Call::limits() const { return engine_.limits(); }
const Hardware& Call::hardware() const { return engine_.hardware(); }

Expr Call::operator[](std::size_t input) const { return as_tensor(any(input)); }

const AnyValue& Call::any(std::size_t input) const {
  if (!has(input)) invalid("input {} is missing", input);
  return *inputs_[input];
}

Results Call::inputs(std::size_t first) const {
  Results all;
  for (std::size_t input = first; input < inputs_.size(); ++input) all.push_back((*this)[input]);
  return all;
}

Expr Call::ranked(std::size_t input, std::int64_t rank) const {
  const Expr x = (*this)[input];
  if (x.rank() != rank) invalid("input {} has shape {}, but must have {} axes", input, to_string(x.shape()), rank);
  return x;
}

const onnx::Attribute* Call::find(std::string_view name) const {
  const auto entry = node_.attributes.find(name);
  if (entry == node_.attributes.end()) return nullptr;
  const auto* reference = std::get_if<onnx::AttributeReference>(&entry->second);
  if (reference == nullptr) return &entry->second;
  if (scope_.caller == nullptr) invalid("the attribute '{}' is a reference outside any function", name);
  if (const onnx::Attribute* given = scope_.caller->find(reference->name)) return given;
  const auto fallback = scope_.function->defaults.find(reference->name);
  return fallback == scope_.function->defaults.end() ? nullptr : &fallback->second;
}

template <class T>
T Call::get(std::string_view name, std::string_view kind, const std::optional<T>& fallback) const {
  const onnx::Attribute* attribute = find(name);
  if (attribute == nullptr && fallback) return *fallback;
  if (attribute == nullptr) invalid("the attribute '{}' is missing", name);
  if (!std::holds_alternative<T>(*attribute)) invalid("the attribute '{}' must be {}", name, kind);
  return std::get<T>(*attribute);
}

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  return get(name, "an integer", fallback);
}

std::int64_t Call::count(std::string_view name, std::optional<std::int64_t> fallback) const {
  const std::int64_t value = integer(name, fallback);
  if (value < 1 || value > std::int64_t{1} << 31) invalid("'{}' is {}, but must be from 1 to 2^31", name, value);
  return value;
}

double Call::number(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : get<float>(name, "a float");
}

std::string Call::text(std::string_view name) const { return get<std::string>(name, "a string"); }

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string given = has(name) ? text(name) : "";
  if (given.empty()) return *choices.begin();
  std::string all;
  for (const std::string_view each : choices) {
    if (each == given) return each;
    all += fmt::format("{}{}", all.empty() ? "" : ", ", each);
  }
  invalid("'{}' is '{}', but must be one of {}", name, given, all);
}

ElementType Call::type(std::string_view name, std::optional<ElementType> fallback) const {
  if (fallback && integer(name, 0) == 0) return *fallback;
  return onnx::element_type_from(integer(name), fmt::format("the attribute '{}'", name));
}

Ints Call::integers(std::string_view name, const std::optional<Ints>& fallback) const {
  return get(name, "a list of integers", fallback);
}

std::vector<float> Call::numbers(std::string_view name) const {
  return get(name, "a list of floats", std::optional{std::vector<float>{}});
}

std::vector<std::string> Call::texts(std::string_view name) const {
  return get(name, "a list of strings", std::optional{std::vector<std::string>{}});
}

Tensor Call::tensor(std::string_view name) const { return get<Tensor>(name, "a tensor"); }

const onnx::Graph& Call::graph(std::string_view name) const {
  return *get<std::shared_ptr<const onnx::Graph>>(name, "a graph");
}

Tensor Call::known(Expr x) const {
  require_within(x.size(), kMaxTable, "elements in a value that the host must know");
  return engine_.evaluate(x);
}

Ints Call::known_integers(Expr x) const { return elements_of<std::int64_t>(known(x)); }
std::vector<double> Call::known_numbers(Expr x) const { return elements_of<double>(known(x)); }

std::int64_t Call::known_integer(Expr x) const {
  if (x.size() != 1) invalid("a value of shape {} stands where one number is needed", to_string(x.shape()));
  return known_integers(x)[0];
}

Dims Call::known_dims(Expr x) const {
  require_within(x.size(), kMaxTable, "elements in a value that the host must know");
  if (x.size() > kMaxShapeInput) return dims_of(known_integers(x));
  return engine_.evaluate_dims(x.cast(ElementType::int64));
}

Dim Call::known_dim(Expr x) const {
  if (x.size() != 1) invalid("a value of shape {} stands where one number is needed", to_string(x.shape()));
  return known_dims(x)[0];
}

std::optional<Dim> Call::dim_if_free(Expr x, const Dim& most) const {
  if (x.size() != 1 || !engine_.may_cut() || !engine_.host().can_follow(x.cast(ElementType::int64).value()))
    return std::nullopt;
  const Dim number = known_dim(x);
  if (number < 0 || number > most || number > most.most()) return std::nullopt;
  engine_.symbols().keep_range(number.size());
  return number;
}

std::optional<Dims> Call::dim_list(std::string_view name, std::size_t input) const {
  if (has(input)) return known_dims((*this)[input]);
  return has(name) ? std::optional{dims_of(integers(name))} : std::nullopt;
}

std::optional<Ints> Call::list(std::string_view name, std::size_t input) const {
  if (has(input)) return known_integers((*this)[input]);
  return has(name) ? std::optional{integers(name)} : std::nullopt;
}

Expr Call::constant(const Tensor& data) const {
  const std::size_t before = engine_.builder().program().nodes.size();
  const Expr x = unpacked_constant(engine_.builder(), data);
  if (engine_.builder().program().nodes.size() > before) engine_.budget().spend(data.bytes().size());
  return x;
}

Expr Call::weight(const Tensor& data) const { return unpacked_weight(engine_.builder(), data); }
Expr Call::table(const Ints& values) const { return constant(copy_of(values)); }

Expr Call::dim_table(const Dims& values) const {
  return {engine_.builder(), engine_.builder().table(sizes_of(values))};
}

Expr Call::table(const std::vector<double>& values, ElementType type) const {
  return constant(ir::host::cast(copy_of(values), type));
}

Expr Call::full(ElementType type, const Dims& shape, double value) const {
  return {engine_.builder(), engine_.builder().full(type, sizes_of(shape), value)};
}

Expr Call::iota(const Dim& extent) const { return {engine_.builder(), engine_.builder().iota(extent.size())}; }

Results Call::captures(std::string_view name) const { return engine_.captures(graph(name), scope_); }

std::optional<AnyValue> Call::captured(const std::string& name) const { return engine_.look_up(name, scope_); }

AnyValues Call::run(std::string_view name, const AnyValues& arguments) const {
  return engine_.run_subgraph(graph(name), scope_, arguments);
}

}  // namespace reprise::lowering
