#include "ops/common/activations.hpp"
#include "ops/common/indexing.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

Expr likelihood_loss(const Call& call, Expr log_probabilities) {
  Expr labels = call[1].cast(ElementType::int64);
  Expr counted = call.full(ElementType::boolean, labels.shape(), 1);
  if (call.has("ignore_index")) {
    counted = ~equal(labels, call.integer("ignore_index"));
    labels = select(counted, labels, 0);
  }
  const Expr picked = gather_elements(log_probabilities, labels.unsqueeze(1), 1).split(1, {}).wide();
  const Expr weights = select(counted, call.has(2) ? call.ranked(2, 1).gather(0, labels).wide() : picked.scalar(1), 0);
  const Expr losses = select(counted, -picked * weights, 0);
  const auto total = [](Expr x) { return x.merge(0, x.rank()).fold(Function::add); };
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  const Expr result = reduction == "none"  ? losses
                      : reduction == "sum" ? total(losses)
                                           : total(losses) / total(weights);
  return result.cast(call[0].type());
}

Results cross_entropy_loss(const Call& call) {
  const Expr log_probabilities = log_softmax(call[0].wide(), 1);
  return {likelihood_loss(call, log_probabilities), log_probabilities.cast(call[0].type())};
}

}  // namespace

Family loss_operators() {
  static constexpr Operator kOperators[] = {
      {"NegativeLogLikelihoodLoss", 12, kFloats, 3, [](const Call& call) { return likelihood_loss(call, call[0]); }},
      {"SoftmaxCrossEntropyLoss", 12, kFloats, 3, cross_entropy_loss},
  };
  return kOperators;
}

}  // namespace reprise::ops
