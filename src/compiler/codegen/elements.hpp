#pragma once

#include <array>
#include <functional>
#include <optional>
#include <set>
#include <tuple>

#include "compiler/codegen/generate.hpp"
#include "compiler/codegen/writer.hpp"

namespace reprise::compiler {

/// Elements of a value, in their wide type.
struct Elements : Expression {
  std::string pack;               ///< If not empty, an rp::Pack that holds them as they are stored.
  bool zero_if_unwanted = false;  ///< They are zero where their guard is false; otherwise they are anything there.
  std::string unread;             ///< If they are one run in memory, or zeros: its address, and whether it is wanted.
};

/// True where elements are wanted. Elsewhere their index means nothing, and memory is not touched.
using Guard = std::optional<Expression>;

/// The device function of a map or a reduction.
std::string function_for(const ir::Node& node);

/// Writes the code that gives any elements of any value inside one group's kernel.
class ElementWriter {
 public:
  struct Load {
    ir::Value value;
    Index index;
  };

  ElementWriter(const GroupInProgram& source, KernelWriter& writer)
      : source_{source},
        program_{source.program},
        fusion_{source.fusion},
        group_{source.group},
        writer_{writer},
        sizes_{source.sizes != nullptr ? *source.sizes : own_sizes_} {}

  KernelSizes& sizes() const { return sizes_; }
  const Sizes& shape(ir::Value value) const { return sizes_.of(program_[value]).shape; }
  Size size(ir::Value value) const { return product(shape(value)); }

  /// From now on `value` is this, at whatever index: the fusion has made sure that there is only one.
  void provide(ir::Value value, Expression elements);
  /// From now on `value` is read from `pointer`, in the innermost scope. `locate` turns its positions into those there.
  void hold(ir::Value value, std::string pointer, std::function<Index(const Index&)> locate);
  /// From now on `value` is this at `index`.
  void remember(ir::Value value, const Index& index, const Elements& elements);
  /// Opens a scope for all arithmetic on floats. What is loaded stays outside it, so every load is in flight before the
  /// first is waited for.
  void open_arithmetic();
  /// If not, they are loaded where they are used.
  void load_constants_early(bool early) { loads_constants_early_ = early; }
  Elements get(ir::Value value, const Index& index, const Guard& guard = {});
  /// The elements at `first + k`, and zero where k is not below `extent`.
  Elements get_or_zero(ir::Value value, const Index& first, const Index& k, const Size& extent);
  /// The two factors of `value`, if it is a Function::fused_mul that this kernel computes, or a view of one.
  std::optional<std::array<Elements, 2>> get_factors(ir::Value value, Index index, const Guard& guard = {});
  Elements literal(const Tensor& scalar);
  Guard both(const Guard& a, const Guard& b);
  /// The arguments with which rp::checked blames `value`.
  std::string fault(ir::Value value);
  /// As an rp::Pack of `lanes` elements.
  std::string pack(const Elements& elements, ElementType type, int lanes);
  /// The text of lane `l` in its stored type, and the elements that such a text gives.
  static std::string stored(const Elements& elements, ElementType type);
  Elements collect(ElementType type, const Expression& stored_element);
  /// Stores the group's root at `index`, in the innermost scope, if `wanted`.
  void store_root(const Index& index, int lanes, const Guard& wanted);

  const std::vector<Load>& loads() const { return loads_; }
  /// Takes the writer's text.
  Kernel finish(std::string kind, int threads, const Size& blocks);

 private:
  struct Known {
    Elements elements;
    int scope_identity;
  };

  struct Held {
    std::string pointer;
    std::function<Index(const Index&)> locate;
  };

  Elements literal(ElementType type, const Size& bits);
  Elements get_to_store(ir::Value value, const Index& index);
  Elements compute(ir::Value value, const Index& index, const Guard& guard);
  Elements load(ir::Value value, const Index& index, const Guard& guard);
  Elements load_from(const Expression& from, ElementType type, const Index& index, const Guard& guard);
  Elements map(ir::Value value, const Index& index, const Guard& guard);
  Expression call(const ir::Node& node, const Index& index, const Guard& guard);
  Expression rounded(ir::Value value, Expression elements);
  bool is_computed_here(ir::Value value) const;
  std::optional<ir::Value> erf_plus_one(const ir::Node& sum) const;
  Elements pad(const ir::Node& node, const Index& index, const Guard& guard);
  Elements concat(const ir::Node& node, const Index& index, const Guard& guard);
  std::optional<Elements> look_up(const ir::Node& concat, const Index& index, const Guard& guard);
  std::string fault_number(ir::Value value);
  Expression check_index(const Expression& given, const Expression& extent, const Expression& blame,
                         const Guard& guard);
  Elements gather(ir::Value value, const Index& index, const Guard& guard);
  Elements choose(ElementType type, const Expression& first, const Elements& a, const Elements& b);
  std::string pointer_to(ir::Value value);

  GroupInProgram source_;
  const ir::Program& program_;
  const Fusion& fusion_;
  const Group& group_;
  KernelWriter& writer_;
  KernelSizes own_sizes_;
  KernelSizes& sizes_;
  std::map<ir::Value, Elements> provided_;
  std::map<ir::Value, Held> held_;
  std::map<std::tuple<ir::Value, Index, std::string>, Known> known_;
  std::vector<Load> loads_;
  std::set<int> origins_;
  std::optional<std::set<ir::Value>> to_round_;
  std::size_t arithmetic_scope_ = 0;
  bool loads_constants_early_ = true;
  Kernel kernel_;
};

}  // namespace reprise::compiler
