// Einsum as a sequence of batched matmuls, one for each operand after the first.
#include <algorithm>
#include <cctype>
#include <map>

#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// Choosing the order of the matmuls takes time cubic in the number of operands.
constexpr std::int64_t kMaxOperands = 256;

/// A letter for each axis. The axes of an ellipsis get the codes below 'A', counted from its end.
using Labels = std::string;

struct Operand {
  Expr value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels expand(std::string_view term, std::int64_t ellipsis) {
  Labels labels;
  const std::size_t dots = term.find("...");
  for (std::size_t i = 0; i < term.size(); ++i) {
    if (i == dots) {
      for (std::int64_t code = ellipsis; code > 0; --code) labels += static_cast<char>(code);
      i += 2;
    } else if (std::isalpha(static_cast<unsigned char>(term[i])) != 0) {
      labels += term[i];
    } else {
      invalid("the equation's term '{}' is not made of letters and one ellipsis", term);
    }
  }
  return labels;
}

/// Takes the diagonal where a label repeats, and drops the axes of one element, which may broadcast.
Operand distinct(Expr x, const Labels& labels) {
  const Dims from_strides = dense_strides(x.shape());
  Labels kept;
  Dims shape;
  Dims strides;
  for (const std::int64_t axis : x.axes_from(0)) {
    if (x.extent(axis) == 1) continue;
    if (has(kept, labels[axis])) {
      strides[kept.find(labels[axis])] += from_strides[axis];
    } else {
      kept += labels[axis];
      shape.push_back(x.extent(axis));
      strides.push_back(from_strides[axis]);
    }
  }
  return {x.view(shape, strides), kept};
}

Labels filter(const Labels& labels, const Labels& others, bool inside) {
  Labels result = labels;
  std::erase_if(result, [&](char label) { return has(others, label) != inside; });
  return result;
}

Expr arranged(const Operand& x, const Labels& order) {
  Axes permutation;
  for (const char label : order) permutation.push_back(static_cast<std::int64_t>(x.labels.find(label)));
  return x.value.transpose(permutation);
}

Operand sum_all_but(const Operand& x, const Labels& needed) {
  const Labels kept = filter(x.labels, needed, true);
  if (kept == x.labels) return x;
  const Expr rows = arranged(x, kept + filter(x.labels, needed, false)).merge(std::ssize(kept), x.value.rank());
  return {rows.wide().fold(Function::add).cast(rows.type()), kept};
}

Operand multiply(Operand a, Operand b, const Labels& needed) {
  a = sum_all_but(a, b.labels + needed);
  b = sum_all_but(b, a.labels + needed);
  const Labels batch = filter(filter(a.labels, b.labels, true), needed, true);
  const Labels inner = filter(a.labels, needed, false);
  const Labels rows = filter(a.labels, b.labels, false);
  const Labels columns = filter(b.labels, a.labels, false);
  const Expr left = arranged(a, batch + rows + inner);
  const Expr right = arranged(b, batch + columns + inner);
  const std::int64_t first = std::ssize(batch);
  const auto as_matrices = [&](Expr x, const Labels& own) {
    return x.merge(first + std::ssize(own), x.rank()).merge(first, first + std::ssize(own)).merge(0, first);
  };
  const Dims shape = join(left.extents(0, first + std::ssize(rows)), right.extents(first, first + std::ssize(columns)));
  return {contract(as_matrices(left, rows), as_matrices(right, columns)).reshape(shape), batch + rows + columns};
}

using Extents = std::map<char, Dim>;

/// The labels that are still needed once the first factor and factor `taken` are multiplied.
Labels needed_after(const std::vector<Operand>& factors, std::size_t taken, Labels output) {
  for (std::size_t i = 1; i < factors.size(); ++i) {
    if (i != taken) output += factors[i].labels;
  }
  return output;
}

/// The factor that gives the smallest result when multiplied with the first. Left to right, "ab,cd,bc->ad" would start
/// with a large outer product.
std::size_t cheapest_partner(const std::vector<Operand>& factors, const Labels& output, const Extents& extents) {
  std::vector<double> sizes;
  for (std::size_t i = 1; i < factors.size(); ++i) {
    const Labels both = factors[0].labels + filter(factors[i].labels, factors[0].labels, false);
    double& size = sizes.emplace_back(1);
    for (const char label : filter(both, needed_after(factors, i, output), true)) {
      size *= static_cast<double>(extents.at(label).most());
    }
  }
  return 1 + static_cast<std::size_t>(std::ranges::min_element(sizes) - sizes.begin());
}

Expr einsum(std::string_view equation, const Results& operands) {
  std::string text{equation};
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view terms = std::string_view{text}.substr(0, arrow);
  if (std::ranges::count(terms, ',') + 1 != std::ssize(operands)) {
    invalid("the equation '{}' does not have a term for each of {} inputs", equation, operands.size());
  }
  require_within(std::ssize(operands), kMaxOperands, "operands");
  std::vector<Operand> factors;
  Extents extents;
  Labels all;
  std::int64_t widest_ellipsis = 0;
  for (const Expr x : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const std::int64_t ellipsis = x.rank() - std::ssize(expand(term, 0));
    require_within(ellipsis, 'A' - 1, "axes in an ellipsis");
    const Labels labels = expand(term, ellipsis);
    if (std::ssize(labels) != x.rank()) invalid("the term '{}' does not fit shape {}", term, to_string(x.shape()));
    for (const std::int64_t axis : x.axes_from(0)) {
      Dim& extent = extents.try_emplace(labels[axis], 1).first->second;
      if (extent == 1) extent = x.extent(axis);
      if (x.extent(axis) != 1 && x.extent(axis) != extent) invalid("the extents of one label differ in '{}'", equation);
    }
    widest_ellipsis = std::max(widest_ellipsis, ellipsis);
    all += labels;
    factors.push_back(distinct(x, labels));
  }

  Labels output = expand(arrow == std::string::npos ? "..." : text.substr(arrow + 2), widest_ellipsis);
  for (const auto& [label, extent] : extents) {
    if (arrow == std::string::npos && label >= 'A' && std::ranges::count(all, label) == 1) output += label;
  }
  Dims shape;
  for (const char label : output) {
    if (!has(all, label) || std::ranges::count(output, label) > 1) {
      invalid("the output of '{}' repeats a label, or has one that no input has", equation);
    }
    shape.push_back(extents[label]);
  }

  while (factors.size() > 1) {
    const std::size_t next = cheapest_partner(factors, output, extents);
    factors[0] = multiply(factors[0], factors[next], needed_after(factors, next, output));
    factors.erase(factors.begin() + static_cast<std::ptrdiff_t>(next));
  }
  const Operand result = sum_all_but(factors[0], output);
  return arranged(result, filter(output, result.labels, true)).reshape(shape);
}

}  // namespace

Family einsum_operators() {
  static constexpr Operator kOperators[] = {
      {"Einsum", 12, kNumbers, kVariadic,
       [](const Call& call) { return einsum(call.text("equation"), call.inputs()); }},
  };
  return kOperators;
}

}  // namespace reprise::ops
