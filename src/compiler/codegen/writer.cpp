#include "compiler/codegen/writer.hpp"

#include <algorithm>

#include "core/element_type.hpp"

namespace reprise::compiler {

std::string_view stored_name(ElementType type) {
  switch (type) {
    case ElementType::float32: return "float";
    case ElementType::float64: return "double";
    case ElementType::float16: return "rp::Half";
    case ElementType::bfloat16: return "rp::BHalf";
    case ElementType::boolean: return "bool";
    case ElementType::int8: return "rp::Int8";
    case ElementType::int16: return "short";
    case ElementType::int32: return "int";
    case ElementType::int64: return "rp::Int64";
    case ElementType::uint8: return "rp::UInt8";
    case ElementType::uint16: return "rp::UInt16";
    case ElementType::uint32: return "unsigned";
    case ElementType::uint64: return "rp::UInt64";
    case ElementType::uint4:
    case ElementType::int4: break;
  }
  fail(ErrorCode::internal, "no device type for {}", name_of(type));
}

std::string_view wide_name(ElementType type) { return is_half(type) ? "float" : stored_name(type); }

Expression combine(std::string text, const std::vector<Expression>& parts) {
  Expression result{std::move(text)};
  for (const Expression& part : parts) {
    result.scope = std::max(result.scope, part.scope);
    result.lanes = std::max(result.lanes, part.lanes);
  }
  return result;
}

void KernelWriter::open(std::string head, std::string tail) {
  scopes_.push_back({.identity = ++names_, .head = std::move(head), .tail = std::move(tail)});
}

void KernelWriter::close() {
  const Scope closed = std::move(scopes_.back());
  scopes_.pop_back();
  if (!closed.head.empty()) write(closed.head);
  scopes_.back().body += closed.body;
  if (!closed.tail.empty()) write(closed.tail);
  const auto is_gone = [&](const auto& entry) { return entry.second.scope > innermost(); };
  std::erase_if(atoms_, is_gone);
  std::erase_if(defined_, is_gone);
}

void KernelWriter::await_previous() {
  open("rp::await_previous();");
  after_wait_ = innermost();
}

std::string KernelWriter::new_name() { return fmt::format("v{}", ++names_); }

void KernelWriter::write(std::string_view statement, std::size_t scope) {
  scopes_[scope].body += fmt::format("  {}\n", statement);
}

Expression KernelWriter::define(std::string_view type, const Expression& value) {
  const auto [entry, is_new] = defined_.try_emplace(fmt::format("{} {} {}", type, value.lanes, value.text), value);
  if (is_new) {
    const std::string name = new_name();
    write(value.lanes == 1 ? fmt::format("const {} {} = {};", type, name, value.text)
                           : fmt::format("RP_LANES({}, {}, {}, {});", type, name, value.lanes, value.text),
          value.scope);
    entry->second.text = value.lanes == 1 ? name : name + "[l]";
  }
  return entry->second;
}

std::string KernelWriter::integer(const Size& value) {
  // Equal formulas share an argument. Numbers that are equal may not be so in another plan.
  const auto place = (value.is_fixed() ? integers_.end() : std::ranges::find(integers_, value)) - integers_.begin();
  if (place == std::ssize(integers_)) integers_.push_back(value);
  return fmt::format("${}$", place);
}

std::string KernelWriter::extent(const Size& value) {
  reaches(absolute(value));
  return integer(value);
}

Index KernelWriter::variable(const Expression& value, const Size& extent) {
  reaches(extent);
  Index index = algebra_.variable(extent);
  if (!index.terms.empty()) atoms_[index.terms.begin()->first] = define("Index", value);
  return index;
}

Index KernelWriter::lane(int lanes) {
  const auto [entry, is_new] = lanes_.try_emplace(lanes);
  if (is_new) entry->second = algebra_.variable(lanes);
  if (is_new && lanes > 1) atoms_[entry->second.terms.begin()->first] = {"Index{l}", 0, lanes};
  return entry->second;
}

const Expression& KernelWriter::atom(AtomId id) {
  if (const auto known = atoms_.find(id); known != atoms_.end()) return known->second;
  const Atom source = algebra_.atom(id);
  Expression value = position(source.operand);
  const auto call = [&](std::string_view function, const Size& argument) {
    value.text = fmt::format("rp::{}<Index>({}, {})", function, value.text, extent(argument));
  };
  switch (source.kind) {
    case Atom::Kind::variable: fail(ErrorCode::internal, "an index variable is used outside its scope");
    case Atom::Kind::quotient: call("quotient", source.parameter); break;
    case Atom::Kind::remainder: call("remainder", source.parameter); break;
    case Atom::Kind::clamped: call("min", source.extent - 1); break;
    case Atom::Kind::confined: call("confined", source.extent); break;
  }
  return atoms_[id] = define("Index", value);
}

Expression KernelWriter::position(const Index& index) {
  const IndexAlgebra::Range range = algebra_.range(index);
  reaches(range.high - range.low + absolute(index.constant));
  std::vector<Expression> terms;
  for (const auto& [id, weight] : index.terms) {
    terms.push_back(atom(id));
    if (weight != 1) terms.back().text += " * " + extent(weight);
  }
  // What changes least comes first, so that the kernel compiler can share the partial sums.
  std::ranges::stable_sort(terms, {}, [](const Expression& term) { return std::pair{term.lanes, term.scope}; });
  if (index.constant != 0 || terms.empty()) terms.push_back({extent(index.constant)});
  std::string text;
  for (const Expression& term : terms) text += text.empty() ? term.text : " + " + term.text;
  return combine(text, terms);
}

Expression KernelWriter::holds(const IndexAlgebra::Bound& bound) {
  Expression test = position(bound.index);
  test.text = fmt::format("rp::within<Index>({}, {})", test.text, extent(bound.extent));
  return define("bool", test);
}

bool KernelWriter::is_run(const Index& index, int lanes, ElementType type) {
  const Index first = index - lane(lanes);
  const auto alignment = std::min<std::int64_t>(lanes, 16 / static_cast<std::int64_t>(bytes_of(type)));
  return lanes > 1 && first.constant.content() % alignment == 0 &&
         std::ranges::all_of(first.terms, [&](const auto& term) {
           return term.second.content() % alignment == 0 && atom(term.first).lanes == 1;
         });
}

KernelTemplate KernelWriter::finish(std::string kind, std::string parameters, int threads, KernelSizes& sizes) && {
  while (innermost() > 0) close();
  // Half the range is left for positions that run past an edge and are never used.
  const bool is_narrow =
      std::ranges::all_of(reaches_, [&](const Size& reach) { return sizes.stays_below(reach, std::int64_t{1} << 30); });
  KernelTemplate kernel{
      .kind = std::move(kind),
      .parameters = std::move(parameters),
      .body = fmt::format("  using Index = {};\n{}", is_narrow ? "int" : "rp::Int64", scopes_[0].body),
      .threads = threads};
  for (const Size& value : integers_) {
    if (!value.is_fixed()) kernel.open.push_back(kernel.integers.size());
    kernel.integers.push_back(sizes.actual(value));
  }
  sizes.formulas().integers = std::move(integers_);
  return kernel;
}

}  // namespace reprise::compiler
