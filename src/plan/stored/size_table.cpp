#include "plan/stored/size_table.hpp"

namespace reprise::plan {
namespace {

using FactorKind = ir::Size::Factor::Kind;

// No model comes near it, and a product of a few sums could have any length.
constexpr std::size_t kHeaviestFormula = 1 << 14;

}  // namespace

Json SizeWriter::write(const ir::Size& size) {
  if (size.is_fixed()) return size.fixed();
  const std::tuple key{size.digest(), size.least(), size.most()};
  if (!known_.contains(key)) {
    table_.push_back(entry_for(size));
    known_[key] = table_.size() - 1;
  }
  return Json::array({known_[key]});
}

Json SizeWriter::entry_for(const ir::Size& size) {
  if (const ir::Size::Factor* factor = ir::lone_factor(size)) {
    switch (factor->kind) {
      case FactorKind::symbol: return {"symbol", factor->number, factor->range.least, factor->range.most};
      case FactorKind::quotient: return {"quotient", write(factor->a), write(factor->b)};
      case FactorKind::minimum: return {"minimum", write(factor->a), write(factor->b)};
      case FactorKind::maximum: return {"maximum", write(factor->a), write(factor->b)};
      case FactorKind::sealed: return Json::array({"sealed", write(factor->a)});
    }
  }
  Json sum = Json::array({"sum", size.constant()});
  for (const ir::Size::Term& term : size.terms()) {
    Json product = Json::array({term.coefficient});
    for (const ir::Size::FactorRef& factor : term.factors) product.push_back(write(ir::Size{factor}));
    sum.push_back(std::move(product));
  }
  return sum;
}

SizeReader::SizeReader(const Json& table, std::size_t symbols) {
  for (const Json& entry : table) {
    table_.push_back(size_in(entry, symbols));
    require(ir::weight_of(table_.back()) <= kHeaviestFormula, "a formula's length");
  }
}

ir::Size SizeReader::read(const Json& json) const {
  if (!json.is_array()) return json.get<std::int64_t>();
  const std::size_t index = json.at(0);
  require(index < table_.size(), "a formula's number");
  return table_[index];
}

ir::Size SizeReader::size_in(const Json& entry, std::size_t symbols) const {
  const std::string kind = entry.at(0);
  if (kind == "symbol") {
    const std::size_t number = entry.at(1);
    const ir::Range range{entry.at(2), entry.at(3)};
    require(
        number < symbols && -ir::kUnbounded <= range.least && range.least <= range.most && range.most <= ir::kUnbounded,
        "a symbol");
    return ir::Size::symbol(number, range);
  }
  ir::Size first = read(entry.at(1));
  if (kind == "sealed") return ir::sealed(first);
  if (kind == "minimum") return ir::min(first, read(entry.at(2)));
  if (kind == "maximum") return ir::max(first, read(entry.at(2)));
  if (kind == "quotient") {
    require(read(entry.at(2)).most() > 0, "a divisor");
    return ir::floor_div(first, read(entry.at(2)));
  }
  require(kind == "sum", "a formula's kind");
  for (std::size_t i = 2; i < entry.size(); ++i) {
    ir::Size product = 1;
    for (const Json& each : entry.at(i)) {
      const ir::Size factor = read(each);
      require((product.terms().size() + 1) * (factor.terms().size() + 1) <= kHeaviestFormula, "a formula's length");
      product *= factor;
    }
    first += product;
  }
  return first;
}

}  // namespace reprise::plan
