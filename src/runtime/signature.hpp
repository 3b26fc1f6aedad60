#pragma once

#include <vector>

#include "ops/lower.hpp"
#include "plan/updates.hpp"
#include "reprise/session.hpp"

namespace reprise::runtime {

/// What the caller gave, in the model's order. Throws invalid_argument for anything that its declarations rule out.
std::vector<ops::InputSignature> signature_of(const std::vector<TensorInfo>& inputs, const Shapes& shapes,
                                              const Tensors& values);

/// Makes symbols of the input's elements, and of the extents that `declared` does not fix at their present values.
void open_up(ops::InputSignature& input, const TensorInfo& declared);
/// Whether an open extent of the input is below the top of its bucket.
bool has_spare_room(const ops::InputSignature& input);

/// The shape that the model declares. Throws if it has an open extent.
const Shape& fixed_shape(const TensorInfo& input);
/// Throws if the model's declaration rules this type or shape out.
void require_as_declared(const TensorInfo& input, ElementType type, const Shape& shape);

/// The place of `name` among a model's inputs or outputs; `role` says which, for the error that lists them.
std::size_t place_of(const std::vector<TensorInfo>& tensors, std::string_view name, std::string_view role);
/// The same for the ends of each feedback.
std::vector<plan::Link> links_of(const std::vector<TensorInfo>& inputs, const std::vector<TensorInfo>& outputs,
                                 const std::vector<Feedback>& state);

}  // namespace reprise::runtime
