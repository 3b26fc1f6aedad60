#pragma once

#include <array>
#include <functional>
#include <optional>
#include <set>
#include <tuple>

#include "compiler/codegen/generate.hpp"
#include "compiler/codegen/writer.hpp"

namespace reprise::compiler {

/// A vector load that has not been issued. It gives zeros where `wanted` is false.
struct VectorSource {
  Expr address;
  Expr wanted;
};

/// The same for int8 codes, which are padded with their zero point.
struct FilledSource {
  VectorSource load;
  Expr fill;  ///< What it gives in place of zeros.
};

/// Elements of a value, in their wide type.
struct Elements {
  Expr value;
  std::optional<Expr> vector;     ///< A variable that holds them as they are stored, if there is one.
  bool zero_if_unwanted = false;  ///< They are zero where their guard is false. Otherwise they are undefined there.
  std::optional<VectorSource> source;  ///< Set if they come straight from one vector load.
  std::optional<FilledSource> filled;  ///< Set in place of `source` if that load is padded with something else.
};

/// True where elements are wanted. Elsewhere their index means nothing, and memory is not touched.
using Guard = std::optional<Expr>;

/// `statement`, run only where `wanted` holds.
inline Stmt guarded(const Guard& wanted, const Stmt& statement) {
  return wanted ? code::when(*wanted, statement) : statement;
}

/// The device function of a map or a reduction.
Expr function_for(const ir::Node& node);

/// Generates the code for given elements of any value in one group's kernel, by loading or computing them. Every GEMM
/// prologue and epilogue comes from here.
class ElementWriter {
 public:
  struct Load {
    ir::Value value;
    Index index;
  };

  ElementWriter(const GroupInProgram& source, KernelWriter& writer)
      : source_{source}, program_{source.program}, fusion_{source.fusion}, group_{source.group}, writer_{writer} {}

  const Sizes& shape(ir::Value value) const { return program_[value].shape; }
  const Size& size(ir::Value value) const { return program_[value].size; }

  /// From now on `value` is `elements`. Fusion has made sure that it is asked for at only one index.
  void provide(ir::Value value, const Expr& elements);
  /// From now on `value` is read from `pointer`, in the innermost scope. `locate` maps its positions to offsets there.
  void hold(ir::Value value, Expr pointer, std::function<Index(const Index&)> locate);
  /// From now on `value` at `index` is `elements`.
  void remember(ir::Value value, const Index& index, const Elements& elements);
  /// Opens a scope for all floating-point arithmetic. Loads are hoisted out of it, so that all are issued before the
  /// first is waited for.
  void open_arithmetic();
  /// Whether loads of constants are hoisted to the kernel's start, or stay where they are used.
  void load_constants_early(bool early) { loads_constants_early_ = early; }
  Elements get(ir::Value value, const Index& index, const Guard& guard = {});
  /// The elements at `first + k`, and zero where k is not below `extent`.
  Elements get_or_zero(ir::Value value, const Index& first, const Index& k, const Size& extent);
  /// The two factors of `value`, if it is a Function::fused_mul that this kernel computes, or a view of one.
  std::optional<std::array<Elements, 2>> get_factors(ir::Value value, Index index, const Guard& guard = {});
  /// One element of a constant that has a buffer, in its stored type.
  Expr load_constant(ir::Value value, const Index& index) { return pointer_to(value)[writer_.position(index)]; }
  Elements literal(const Tensor& scalar);
  Guard both(const Guard& a, const Guard& b);
  /// `elements` as a vector of `lanes` stored elements.
  Expr pack(const Elements& elements, ElementType type, int lanes);
  /// Lane `l` of `elements`, in its stored type.
  static Expr stored(const Elements& elements, ElementType type);
  /// The reverse of stored().
  Elements collect(ElementType type, const Expr& stored_element);
  /// Takes a position through each of `views` in turn.
  Index along(const std::vector<ir::Node>& views, Index index);
  /// The pointer to the group's result.
  Expr output() const { return code::variable(code::pointer(program_[group_.root].type), "out"); }
  /// Stores the group's root and side results at `index`, in the innermost scope, if `wanted`.
  void store_root(const Index& index, int lanes, const Guard& wanted);

  const std::vector<Load>& loads() const { return loads_; }
  /// Takes the writer's statements.
  Kernel finish(std::string kind, int threads, const Size& blocks);

 private:
  struct Known {
    Elements elements;
    int scope_identity;
  };

  struct Held {
    Expr pointer;
    std::function<Index(const Index&)> locate;
  };

  Elements get_to_store(ir::Value value, const Index& index);
  Expr side_output(std::size_t i) const;
  /// Gives whether it stored a vector.
  bool store(const Expr& pointer, ElementType type, const Elements& elements, const Index& to, int lanes,
             const Guard& wanted);
  Elements as_loaded(ir::Value value, Elements elements);
  Elements compute(ir::Value value, const Index& index, const Guard& guard);
  Elements load(ir::Value value, const Index& index, const Guard& guard);
  Elements load_from(const Expr& from, ElementType type, const Index& index, const Guard& guard);
  Elements map(ir::Value value, const Index& index, const Guard& guard);
  Expr call(const ir::Node& node, const Index& index, const Guard& guard);
  Expr rounded(ir::Value value, const Expr& elements);
  bool is_computed_here(ir::Value value) const;
  std::optional<ir::Value> erf_plus_one(const ir::Node& sum) const;
  Elements pad(const ir::Node& node, const Index& index, const Guard& guard);
  Elements concat(const ir::Node& node, const Index& index, const Guard& guard);
  std::optional<Elements> look_up(const ir::Node& concat, const Index& index, const Guard& guard);
  Expr fault_number(ir::Value value);
  Expr check_index(const Expr& given, const Expr& extent, const Expr& blame, const Guard& guard);
  Elements gather(ir::Value value, const Index& index, const Guard& guard);
  Elements update(const ir::Node& node, const Index& index, const Guard& guard);
  Elements choose(ElementType type, const Expr& first, const Elements& a, const Elements& b);
  Elements fill_around(const Expr& is_inside, const Elements& codes, const Expr& fill);
  Expr pointer_to(ir::Value value);

  GroupInProgram source_;
  const ir::Program& program_;
  const Fusion& fusion_;
  const Group& group_;
  KernelWriter& writer_;
  std::map<ir::Value, Elements> provided_;
  std::map<ir::Value, Held> held_;
  std::map<std::tuple<ir::Value, Index, Digest>, Known> known_;  ///< By value, index and guard.
  std::vector<Load> loads_;
  std::optional<std::set<ir::Value>> to_round_;
  std::size_t arithmetic_scope_ = 0;
  bool loads_constants_early_ = true;
  Kernel kernel_;
};

}  // namespace reprise::compiler
