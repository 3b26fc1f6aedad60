#include "compiler/general/pattern.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

constexpr std::size_t kMostSymbols = 48;
constexpr int kMostFactors = 4;
// One kernel serves extents up to this, and then one for each factor of kGrowth.
constexpr std::int64_t kShort = 512;
constexpr std::int64_t kGrowth = 8;
constexpr std::int64_t kTypicalShort = 64;

/// One number in each sample. None where it means nothing.
using Column = std::vector<std::optional<std::int64_t>>;

std::optional<std::int64_t> constant_of(const Column& column) {
  std::optional<std::int64_t> common;
  for (const std::optional<std::int64_t>& number : column) {
    if (number && common && *number != *common) return std::nullopt;
    if (number) common = number;
  }
  return common.value_or(0);
}

std::optional<Column> divided(Column column, const Column& divisor) {
  for (std::size_t i = 0; i < column.size(); ++i) {
    if (!column[i]) continue;
    if (*divisor[i] <= 0 || *column[i] % *divisor[i] != 0) return std::nullopt;
    *column[i] /= *divisor[i];
  }
  return column;
}

}  // namespace

/// Explains each number as a constant times a product of symbols, with as few symbols as it can.
class PatternFinder {
 public:
  PatternFinder(const Outline& outline, std::span<const Sample> samples, bool are_all)
      : outline_{outline}, samples_{samples}, are_all_{are_all}, values_(samples.size()) {
    formulas_.resize(outline.numbers.size());
    extent_of_.resize(outline.numbers.size());
    const auto is_alike = [&](const Sample& sample) { return sample.inputs.size() == samples[0].inputs.size(); };
    for (std::size_t i = 0; i < samples[0].inputs.size() && std::ranges::all_of(samples, is_alike); ++i) {
      Column column;
      for (const Sample& sample : samples) column.emplace_back(sample.inputs[i]);
      if (!constant_of(column) && std::ranges::count(inputs_, column) == 0) inputs_.push_back(std::move(column));
    }
  }

  void fill(Pattern& pattern) && {
    explain_extents();
    for (const Outline::Member& member : outline_.members) explain_strides(member);
    for (const Outline::Member& member : outline_.members) explain_the_rest(member);
    pattern.fixed_.resize(formulas_.size());
    for (std::size_t slot = 0; slot < formulas_.size(); ++slot) {
      if (formulas_[slot].is_fixed() && !extent_of_[slot]) {
        pattern.fixed_[slot] = formulas_[slot].fixed();
      } else {
        pattern.varying_.push_back({slot, formulas_[slot], extent_of_[slot]});
      }
    }
    pattern.symbols_ = std::move(symbols_);
  }

 private:
  /// A column is `unit`, times some inputs' extents if it `needs_symbol`.
  struct Product {
    Size unit;
    bool needs_symbol = false;
  };

  Column column_of(std::size_t slot) const {
    Column column;
    for (const Sample& sample : samples_) {
      const bool is_idle = extent_of_[slot] && sample.numbers[*extent_of_[slot]] == 1;
      column.push_back(is_idle ? std::nullopt : std::optional{sample.numbers[slot]});
    }
    return column;
  }

  Column column_of(const Size& size) const {
    Column column;
    for (const std::vector<std::int64_t>& values : values_) column.emplace_back(size.at(values));
    return column;
  }

  /// Factors are numbered: the extents' symbols, then the inputs' extents.
  std::optional<Product> search(const Column& column, std::size_t from, std::size_t to, int factors) const {
    if (factors == 0) {
      const std::optional<std::int64_t> constant = constant_of(column);
      return constant ? std::optional{Product{*constant}} : std::nullopt;
    }
    for (std::size_t i = from; i < to; ++i) {
      const bool is_input = i >= extents_.size();
      const std::optional<Column> rest = divided(column, is_input ? inputs_[i - extents_.size()] : columns_[i]);
      if (std::optional<Product> found = rest ? search(*rest, i, to, factors - 1) : std::nullopt)
        return is_input ? Product{found->unit, true} : Product{found->unit * extents_[i], found->needs_symbol};
    }
    return std::nullopt;
  }

  std::optional<Product> as_product(const Column& column) const {
    for (int factors = 0; factors <= kMostFactors; ++factors) {
      for (const std::size_t to : {extents_.size(), extents_.size() + inputs_.size()}) {
        if (std::optional<Product> found = search(column, 0, to, factors)) return found;
      }
    }
    return std::nullopt;
  }

  Size add_symbol(std::size_t slot, const Size& unit, bool is_extent, std::int64_t least) {
    if (symbols_.size() == kMostSymbols) throw NotGeneral{};
    const Size symbol = Size::symbol(symbols_.size(), is_extent);
    for (std::size_t i = 0; i < samples_.size(); ++i) {
      values_[i].push_back(samples_[i].numbers[slot] / unit.at(values_[i]));
      if (values_[i].back() < least) throw NotGeneral{};
    }
    symbols_.push_back({slot, unit, is_extent, least, std::numeric_limits<std::int64_t>::max()});
    if (is_extent) {
      extents_.push_back(symbol);
      columns_.push_back(column_of(symbol));
    }
    return unit * symbol;
  }

  /// The smallest first, since the others may be their multiples.
  void explain_extents() {
    std::vector<std::size_t> slots{formulas_.size() - 1};
    for (const Outline::Member& member : outline_.members) {
      for (std::size_t axis = 0; axis < member.node->shape.size(); ++axis) slots.push_back(member.first + axis);
    }
    std::ranges::stable_sort(slots, {}, [&](std::size_t slot) {
      return std::accumulate(samples_.begin(), samples_.end(), std::int64_t{0},
                             [&](std::int64_t sum, const Sample& sample) { return sum + sample.numbers[slot]; });
    });
    for (const std::size_t slot : slots) {
      const Product found = as_product(column_of(slot)).value_or(Product{1, true});
      formulas_[slot] = found.needs_symbol ? add_symbol(slot, found.unit, true, 1) : found.unit;
    }
  }

  /// The distances along the axes of what a view reads, the longest first.
  Sizes steps_under(const Outline::Member& view) const {
    const Outline::Member& source = view.source < 0 ? view : outline_.members[view.source];
    const std::span shape{formulas_.begin() + source.first, source.node->shape.size()};
    Sizes steps;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) steps.push_back(product(shape.subspan(axis + 1)));
    return steps;
  }

  /// A stride or an offset that the extents do not explain.
  Size add_distance(std::size_t slot, const Outline::Member& view) {
    const Column column = column_of(slot);
    const Sizes steps = steps_under(view);
    const auto step =
        std::ranges::find_if(steps, [&](const Size& each) { return divided(column, column_of(each)).has_value(); });
    Size unit = step == steps.end() ? 1 : *step;
    if (are_all_) {
      std::int64_t alignment = 8;
      for (const auto& number : Column{*divided(column, column_of(unit))})
        alignment = std::gcd(alignment, number.value_or(0));
      unit = unit * alignment;
    }
    const bool falls = std::ranges::any_of(column, [](const auto& number) { return number.value_or(0) < 0; });
    return add_symbol(slot, falls ? -unit : unit, false, 0);
  }

  Size explain_stride(std::size_t slot, const Outline::Member& view) {
    const Column column = column_of(slot);
    // Seen at one length only, a stride looks fixed. It is more likely to follow an axis of what the view reads.
    if (view.source >= 0 && std::ranges::count(column, std::optional<std::int64_t>{}) > 0) {
      for (const Size& step : steps_under(view)) {
        const std::optional<Column> rest = divided(column, column_of(step));
        if (const auto times = rest ? constant_of(*rest) : std::nullopt) return step * *times;
      }
    }
    const std::optional<Product> found = as_product(column);
    if (!found) return add_distance(slot, view);
    if (!found->needs_symbol) return found->unit;
    const bool is_extent = std::ranges::count(column, std::optional<std::int64_t>{}) == 0;
    return add_symbol(slot, found->unit, is_extent, is_extent ? 1 : 0);
  }

  void explain_strides(const Outline::Member& member) {
    if (member.is_loaded || member.node->op != ir::Op::view) return;
    const std::size_t rank = member.node->shape.size();
    for (std::size_t extent = member.first; extent < member.first + rank; ++extent) {
      if (!formulas_[extent].is_fixed()) extent_of_[extent + rank] = extent;
      formulas_[extent + rank] = explain_stride(extent + rank, member);
    }
  }

  void explain_the_rest(const Outline::Member& member) {
    const std::size_t rank = member.node->shape.size();
    const std::size_t next = member.first + rank;
    const auto explain_alone = [&](std::size_t slot, std::int64_t least) {
      const std::optional<std::int64_t> constant = constant_of(column_of(slot));
      formulas_[slot] = constant ? *constant : add_symbol(slot, 1, false, least);
    };
    if (member.has_own) explain_alone(next, std::numeric_limits<std::int64_t>::min());
    if (member.is_loaded) return;
    for (std::size_t axis = 0; axis < rank && member.node->op == ir::Op::pad; ++axis) explain_alone(next + axis, 0);
    if (member.node->op != ir::Op::view) return;
    const std::size_t offset = next + rank;
    if (const std::optional<Product> found = as_product(column_of(offset))) {
      formulas_[offset] = found->needs_symbol ? add_symbol(offset, found->unit, false, 0) : found->unit;
    } else {
      formulas_[offset] = add_distance(offset, member);
    }
  }

  const Outline& outline_;
  std::span<const Sample> samples_;
  bool are_all_;
  std::vector<Column> inputs_;  ///< Those that vary.
  Sizes formulas_;
  std::vector<std::optional<std::size_t>> extent_of_;
  std::vector<Pattern::Symbol> symbols_;
  std::vector<std::vector<std::int64_t>> values_;  ///< Of the symbols, in each sample.
  Sizes extents_;
  std::vector<Column> columns_;  ///< Of `extents_`.
};

Pattern::Pattern(const Outline& outline, std::span<const Sample> samples, bool are_all) {
  PatternFinder{outline, samples, are_all}.fill(*this);
}

std::optional<std::vector<std::int64_t>> Pattern::match(std::span<const std::int64_t> numbers) const {
  std::vector<std::int64_t> values;
  for (const Symbol& symbol : symbols_) {
    const std::int64_t unit = symbol.unit.at(values);
    if (unit == 0) return std::nullopt;
    values.push_back(numbers[symbol.slot] / unit);
    if (values.back() < symbol.least || values.back() > symbol.most) return std::nullopt;
  }
  auto next = varying_.begin();
  for (std::size_t slot = 0; slot < numbers.size(); ++slot) {
    if (next != varying_.end() && next->slot == slot) {
      const bool is_idle = next->extent && numbers[*next->extent] == 1;
      if (!is_idle && next->formula.at(values) != numbers[slot]) return std::nullopt;
      ++next;
    } else if (numbers[slot] != fixed_[slot]) {
      return std::nullopt;
    }
  }
  return values;
}

KernelSizes Pattern::settle_around(const Outline& outline) {
  const std::optional<std::vector<std::int64_t>> actual = match(outline.numbers);
  if (!actual) throw NotGeneral{};
  std::vector<std::int64_t> typical = *actual;
  std::int64_t longest = 0;
  for (std::size_t i = 0; i < symbols_.size(); ++i) {
    if (symbols_[i].is_extent) longest = std::max(longest, typical[i]);
  }
  for (std::size_t i = 0; i < symbols_.size(); ++i) {
    Symbol& symbol = symbols_[i];
    if (!symbol.is_extent) continue;
    for (symbol.most = kShort; symbol.most < typical[i]; symbol.most *= kGrowth) symbol.least = symbol.most + 1;
    // The longest is taken for a length, which grows, and the others for such as a batch.
    if (symbol.most == kShort)
      typical[i] = typical[i] == longest ? kTypicalShort : std::clamp<std::int64_t>(typical[i], 2, kTypicalShort);
  }

  Sizes all{fixed_.begin(), fixed_.end()};
  for (const Varying& each : varying_) all[each.slot] = each.formula;
  std::map<const ir::Node*, NodeSizes> nodes;
  for (const Outline::Member& member : outline.members) {
    auto next = all.begin() + member.first;
    const auto take = [&] {
      next += std::ssize(member.node->shape);
      return Sizes{next - std::ssize(member.node->shape), next};
    };
    NodeSizes& node = nodes[member.node];
    node.shape = take();
    if (member.has_own) node.own = *next;
    if (member.is_loaded) continue;
    if (member.node->op == ir::Op::pad) node.before = take();
    if (member.node->op == ir::Op::view) {
      node.strides = take();
      node.offset = *next;
    }
  }
  return {std::move(nodes), all.back(), *actual, std::move(typical)};
}

}  // namespace reprise::compiler
