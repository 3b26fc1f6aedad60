// Reads what tree_writer.cpp writes.
#include <algorithm>

#include "core/shape.hpp"
#include "core/tensor.hpp"
#include "core/thread_pool.hpp"
#include "ir/library/all.hpp"
#include "ir/verify.hpp"
#include "plan/stored/fields.hpp"
#include "plan/stored/size_table.hpp"

namespace reprise::plan {
namespace {

/// The first number below `count` that has the name.
std::size_t number_named(const Json& json, std::size_t count,
                         const std::function<std::string_view(std::size_t)>& name_at) {
  const auto& name = json.get_ref<const std::string&>();
  for (std::size_t number = 0; number < count; ++number) {
    if (name_at(number) == name) return number;
  }
  fail(ErrorCode::invalid_model, "the name '{}' is unknown", name);
}

/// Gives the nodes what the IR's builder would have.
void complete(ir::Program& program) {
  const auto are_below = [](const std::vector<ir::Value>& values, std::size_t count) {
    return std::ranges::all_of(values, [&](ir::Value each) { return static_cast<std::size_t>(each.id) < count; });
  };
  for (std::size_t id = 0; id < program.nodes.size(); ++id) {
    ir::Node& node = program.nodes[id];
    require(are_below(node.operands, id) && node.data.has_value() == (node.op == ir::Op::constant) &&
                (node.library_op != nullptr) == (node.op == ir::Op::library_op),
            "a derivation's node");
    node.size = ir::product(node.shape);
    if (node.data)
      node.identity = Hasher{}.add(node.type).add(node.data->shape()).add(digest_of(node.data->bytes())).digest();
    node.key = Hasher{}.add(id).digest();
  }
  require(are_below(program.inputs, program.nodes.size()) && are_below(program.outputs, program.nodes.size()),
          "a derivation's end");
  ir::verify(program);
}

class TreeReader {
 public:
  explicit TreeReader(const SharedBytes& constants) : constants_{constants} {}

  Plan read_plan(const Json& json) {
    Plan plan;
    read(json.at("inputs"), plan.signature);
    read(json.at("state"), plan.state);
    for (const Json& name : json.at("nodes")) plan.node_names.add(name);
    for (const Json& entry : json.at("segments")) {
      sizes_ = {entry.at("sizes"), entry.at("example").size()};
      Segment segment;
      read(entry, segment);
      require(segment.parent ? *segment.parent < plan.next_id : plan.next_id == kFirstSegment, "a segment's parent");
      for (lowering::Derivation& derivation : segment.lowered.assumptions.derivations) complete(derivation.program);
      for (Program& program : segment.programs) {
        for (compiler::Buffer& buffer : program.schedule.buffers) {
          if (buffer.kind == compiler::Buffer::Kind::constant) set_constant(program.schedule, buffer, constants_);
        }
      }
      plan.add(std::move(segment));
    }
    return plan;
  }

  template <class T>
  void read(const Json& json, std::vector<T>& all) {
    require(json.is_array(), "a list");
    all.reserve(json.size());
    for (const Json& each : json) read(each, all.emplace_back());
  }

 private:
  void read(const Json& json, fields::Plain auto& x) { json.get_to(x); }
  void read(const Json& json, ir::Size& x) { x = sizes_.read(json); }
  void read(const Json& json, ir::Value& x) { x.id = json; }
  void read(const Json& json, ElementType& x) { x = type_named(json.get_ref<const std::string&>()); }
  void read(const Json& json, ir::Op& x) { read_named(json, x, ir::Op::library_op); }
  void read(const Json& json, ir::Function& x) { read_named(json, x, ir::Function::select); }
  template <class T>
  void read_named(const Json& json, T& x, T last) {
    const auto name_at = [](std::size_t number) { return name_of(static_cast<T>(number)); };
    x = static_cast<T>(number_named(json, static_cast<std::size_t>(last) + 1, name_at));
  }
  void read(const Json& json, const ir::LibraryOp*& x) {
    const auto name_at = [](std::size_t number) { return ir::kLibraryOps.at(number)->name; };
    if (!json.is_null()) x = ir::kLibraryOps.at(number_named(json, ir::kLibraryOps.size(), name_at));
  }
  void read(const Json& json, Tensor& x) {
    const ElementType type = type_named(json.at("type").get<std::string>());
    const Shape shape = json.at("shape");
    const std::size_t offset = json.at("offset");
    const std::size_t bytes = bytes_of(type, element_count(shape));
    require(offset <= constants_.bytes.size() && bytes <= constants_.bytes.size() - offset, "a tensor's place");
    x = {type, shape};
    std::ranges::copy(constants_.bytes.subspan(offset, bytes), x.mutable_bytes().begin());
  }
  template <class T>
  static std::size_t number_in(const Json& json, const T& x) {
    const auto names = fields::names(x);
    return number_named(json, names.size(), [&](std::size_t number) { return names.at(number); });
  }
  template <class T>
    requires std::is_enum_v<T>
  void read(const Json& json, T& x) {
    x = static_cast<T>(number_in(json, x));
  }
  template <fields::Struct T>
  void read(const Json& json, T& x) {
    fields::of(x, [&](const char* key, auto& member) { read(json.at(key), member); });
  }
  template <class T>
  void read(const Json& json, std::optional<T>& x) {
    if (!json.is_null()) read(json, x.emplace());
  }
  template <class A, class B>
  void read(const Json& json, std::pair<A, B>& x) {
    read(json.at(0), x.first);
    read(json.at(1), x.second);
  }
  template <class... T>
  void read(const Json& json, std::variant<T...>& x) {
    x = std::array{std::variant<T...>{T{}}...}.at(number_in(json.at("kind"), x));
    std::visit([&](auto& each) { read(json, each); }, x);
  }

  const SharedBytes& constants_;
  SizeReader sizes_{Json::array(), 0};
};

}  // namespace

void read_trees(const Json& manifest, const SharedBytes& constants, StoredModel& model) {
  model.holds = manifest.at("holds");
  TreeReader{constants}.read(manifest.at("inputs"), model.ends.graph.inputs);
  TreeReader{constants}.read(manifest.at("outputs"), model.ends.graph.outputs);
  for (const onnx::ValueInfo& input : model.ends.graph.inputs)
    require(input.symbols.size() == input.shape.size(), "an input's list of extents");
  for (std::size_t i = 0; i < model.modules.size(); ++i)
    manifest.at("kernels").at(i).get_to(model.modules[i].functions);
  const Json& plans = manifest.at("plans");
  model.plans.resize(plans.size());
  for_each_index(plans.size(), core_count(), [&](std::size_t i, std::size_t /*worker*/) {
    model.plans[i] = TreeReader{constants}.read_plan(plans.at(i));
  });
}

}  // namespace reprise::plan
