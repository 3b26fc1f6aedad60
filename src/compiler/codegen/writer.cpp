#include "compiler/codegen/writer.hpp"

#include <algorithm>
#include <iterator>

#include "compiler/codegen/words.hpp"
#include "core/element_type.hpp"

namespace reprise::compiler {

Expr combiner_of(code::Type type, const Expr& function) {
  const Exprs operands{code::variable(type, "a"), code::variable(type, "b")};
  return code::lambda(operands, code::return_value(code::call(type, function, operands)));
}

void KernelWriter::open_after(const Stmt& first) {
  open_scope([first](const Stmt& body) { return code::sequence({first, body}); });
}

void KernelWriter::open_loop(code::Loop kind, const Expr& counter, const Exprs& bounds) {
  open_scope([=](const Stmt& body) { return code::loop(kind, counter, bounds, body); });
}

void KernelWriter::open_lambda(const Expr& name, const Exprs& parameters) {
  open_scope([=](const Stmt& body) { return code::define(name, code::lambda(parameters, body)); });
}

void KernelWriter::close() {
  const Scope closed = std::move(scopes_.back());
  scopes_.pop_back();
  const Stmt body = code::sequence(closed.body);
  write(closed.wrap ? closed.wrap(body) : body);
  const auto is_gone = [&](const auto& entry) { return entry.second.scope > innermost(); };
  std::erase_if(atoms_, is_gone);
  std::erase_if(defined_, is_gone);
}

void KernelWriter::await_previous() {
  open_after(call_void(code::device_name("await_previous")));
  after_wait_ = innermost();
}

Expr KernelWriter::define(code::Type type, const Expr& value) {
  const auto [entry, is_new] = defined_.try_emplace({value.digest, type, value.lanes});
  if (is_new) {
    const Expr name = new_variable(value.lanes == 1 ? type : code::array(type, value.lanes)).within(value.scope);
    write(code::define(name, value), value.scope);
    entry->second = value.lanes == 1 ? name : name[code::lane(value.lanes)];
  }
  return entry->second;
}

std::size_t KernelWriter::slot_for(const Size& value) {
  // Equal formulas share a slot. Equal numbers do not, since they may differ in a launch that shares the function.
  const auto slot = (value.is_fixed() ? integers_.end() : std::ranges::find(integers_, value)) - integers_.begin();
  if (slot == std::ssize(integers_)) integers_.push_back(value);
  return slot;
}

Expr KernelWriter::integer(const Size& value) {
  if (value.is_fixed() || needs_64_bits(value) || std::ranges::count(integers_, value) > 0)
    return code::integer(slot_for(value));
  // A word takes a load and a register. A multiple of one that is there, plus a number, takes an instruction at most.
  for (std::size_t slot = 0; slot < integers_.size(); ++slot) {
    const Size known = integers_[slot];
    if (known.terms().size() != value.terms().size()) continue;
    const auto [times, rest] = value.divide_terms(known);
    if (!times.is_fixed() || !rest.is_fixed() || needs_64_bits(rest) || needs_64_bits(value - rest)) continue;
    const Expr multiple = times == 1 ? code::integer(slot) : code::integer(slot) * code::integer(slot_for(times));
    return rest == 0 ? multiple : multiple + code::integer(slot_for(rest));
  }
  return code::integer(slot_for(value));
}

void KernelWriter::reaches(const Size& position) { reach_ = std::max(reach_, magnitude(position)); }

Expr KernelWriter::extent(const Size& value) {
  reaches(value);
  return integer(value);
}

Expr KernelWriter::divisor(const Size& value) {
  if (value.is_fixed() || needs_64_bits(value)) return extent(value);
  reaches(value);
  const std::size_t slot = slot_for(value);
  divisors_.insert(slot);
  return code::divisor(slot);
}

Index KernelWriter::variable(const Expr& value, const Size& extent) {
  reaches(extent);
  Index index = algebra_.variable(extent);
  if (!index.terms.empty()) atoms_[index.terms.begin()->first] = define(code::kIndex, value);
  return index;
}

Index KernelWriter::lane(int lanes) {
  const auto [entry, is_new] = lanes_.try_emplace(lanes);
  if (is_new) entry->second = algebra_.variable(lanes);
  if (is_new && lanes > 1) atoms_[entry->second.terms.begin()->first] = code::convert(code::kIndex, code::lane(lanes));
  return entry->second;
}

const Expr& KernelWriter::atom(AtomId id) {
  if (const auto known = atoms_.find(id); known != atoms_.end()) return known->second;
  const Atom& source = algebra_.atom(id);
  Expr value = position(source.operand);
  switch (source.kind) {
    case Atom::Kind::variable: fail(ErrorCode::internal, "an index variable is used outside its scope");
    case Atom::Kind::quotient: value = index_call("quotient", {value, divisor(source.parameter)}); break;
    case Atom::Kind::remainder: value = index_call("remainder", {value, divisor(source.parameter)}); break;
    case Atom::Kind::clamped: value = index_call("min", {value, extent(source.extent - 1)}); break;
    case Atom::Kind::confined: value = index_call("confined", {value, extent(source.extent)}); break;
  }
  return atoms_[id] = define(code::kIndex, value);
}

Expr KernelWriter::position(const Index& index) {
  // In floating point, since the bounds of symbolic sizes may be large enough to overflow.
  auto reach = static_cast<double>(magnitude(index.constant));
  for (const auto& [id, weight] : index.terms)
    reach += static_cast<double>(magnitude(weight)) * static_cast<double>(algebra_.atom(id).extent.most() - 1);
  reaches(static_cast<std::int64_t>(std::min(reach, static_cast<double>(ir::kUnbounded))));
  Exprs terms;
  terms.reserve(index.terms.size() + 1);
  // Terms that change least often come first, so that the kernel compiler can hoist and share the partial sums.
  const auto rank = [](const Expr& term) { return std::pair{term.lanes, term.scope}; };
  for (const auto& [id, weight] : index.terms) {
    const Expr& factor = atom(id);
    terms.insert(std::ranges::upper_bound(terms, rank(factor), {}, rank),
                 weight == 1 ? factor : factor * extent(weight));
  }
  if (index.constant != 0 || terms.empty()) terms.push_back(extent(index.constant));
  Expr sum = std::move(terms[0]);
  for (std::size_t i = 1; i < terms.size(); ++i) sum = sum + terms[i];
  return sum;
}

Expr KernelWriter::holds(const IndexAlgebra::Bound& bound) {
  return define(code::kBool, index_call("within", {position(bound.index), extent(bound.extent)}, code::kBool));
}

bool KernelWriter::is_vector(const Index& index, int lanes, ElementType type) {
  const Index first = index - lane(lanes);
  const auto alignment = std::min<std::int64_t>(lanes, 16 / static_cast<std::int64_t>(bytes_of(type)));
  return lanes > 1 && first.constant.content() % alignment == 0 &&
         std::ranges::all_of(first.terms, [&](const auto& term) {
           return term.second.content() % alignment == 0 && atom(term.first).lanes == 1;
         });
}

KernelTemplate KernelWriter::finish(std::string kind, const Exprs& pointers, int threads) && {
  while (innermost() > 0) close();
  std::vector<Stmt> body;
  for (std::size_t slot = 0; slot < integers_.size(); ++slot) {
    if (!integers_[slot].is_fixed()) body.push_back(code::read_integer(slot));
  }
  // Half of int's range is left for positions that run past an edge and are never used.
  const bool is_narrow = reach_ < std::int64_t{1} << 30;
  body.push_back(code::alias(code::kIndex, is_narrow ? code::kInt : code::stored(ElementType::int64)));
  std::ranges::move(scopes_[0].body, std::back_inserter(body));
  return {.kind = std::move(kind),
          .function = code::lambda(pointers, code::sequence(body)),
          .integers = std::move(integers_),
          .threads = threads,
          .divisors = {divisors_.begin(), divisors_.end()}};
}

}  // namespace reprise::compiler
