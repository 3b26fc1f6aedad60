#include "compiler/codegen/printer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <span>
#include <utility>

#include "compiler/codegen/words.hpp"
#include "core/element_type.hpp"
#include "core/error.hpp"

namespace reprise::compiler {
namespace {

using code::Kind;
using code::Node;
using code::Type;
using Nodes = std::span<const Node>;

std::string_view device_type_name(ElementType type) {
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
    default: break;
  }
  fail(ErrorCode::internal, "no device type for {}", name_of(type));
}

/// As in C++: a higher one binds more tightly.
enum Precedence : int { kConditional, kLogical, kEquality, kRelational, kAdditive, kMultiplicative, kPostfix };

int precedence_of(const Node& node) {
  if (node.kind != Kind::binary) return node.kind == Kind::select ? kConditional : kPostfix;
  switch (node.name[0]) {
    case '&': return kLogical;
    case '=': return kEquality;
    case '<': return kRelational;
    case '+':
    case '-': return kAdditive;
    default: return kMultiplicative;
  }
}

class Printer {
 public:
  Printer(const KernelTemplate& kernel, const Linkage& linkage, std::string& text)
      : kernel_{kernel}, linkage_{linkage}, text_{text} {}

  void function(std::string_view name) {
    put("\nextern \"C\" __global__ void ");
    if (kernel_.cluster > 1) put("__cluster_dims__(", kernel_.cluster, ", 1, 1) ");
    put("__launch_bounds__(", kernel_.threads);
    if (kernel_.resident > 0) put(", ", kernel_.resident);
    put(") ", name, "(");
    const Nodes children = kernel_.function.root.children();
    parameters(children.subspan(1), "");
    for (const std::size_t slot : linkage_.arguments) put(", ", type_of(slot), " n", slot);
    if (linkage_.has_words) put(", const int* words, int first_word");
    put(") ");
    must_test_block_ = linkage_.has_words;
    block(children[0]);
    put("\n");
  }

 private:
  template <class... Pieces>
  void put(const Pieces&... pieces) {
    (piece(pieces), ...);
  }
  void piece(std::string_view words) { text_ += words; }
  void piece(std::integral auto number) { text_ += fmt::format_int{+number}.c_str(); }
  void piece(const Node& node) { expression(node); }
  void piece(Nodes nodes) {
    for (const Node& node : nodes) put(&node == nodes.data() ? "" : ", ", node);
  }
  /// An array's length is left to the declaration.
  void piece(Type type) {
    switch (type.kind) {
      case Type::Kind::opaque: return put("auto");
      case Type::Kind::index: return put("Index");
      case Type::Kind::scalar: return put(device_type_name(type.element));
      case Type::Kind::pointer: return put(device_type_name(type.element), "*");
      case Type::Kind::const_pointer: return put("const ", device_type_name(type.element), "*");
      case Type::Kind::vector: return put("rp::Pack<", device_type_name(type.element), ", ", type.lanes, ">");
    }
  }

  void literal(std::int64_t value) {
    const std::string_view suffix = needs_64_bits(value) ? "LL" : "";
    // The lowest value has no literal of its own.
    if (value < 0) return put("(-", -(value + 1), suffix, " - 1)");
    put(value, suffix);
  }

  std::string_view type_of(std::size_t slot) const {
    return needs_64_bits(kernel_.integers[slot]) ? "long long" : "int";
  }

  void integer(std::size_t slot) {
    const Size& value = kernel_.integers.at(slot);
    if (value.is_fixed() && !std::ranges::binary_search(linkage_.arguments, slot)) return literal(value.fixed());
    put("n", slot);
  }

  void read_integer(std::size_t slot) {
    const auto word = [&](std::size_t i) {
      return fmt::format("words[first_word + {}]", linkage_.first_words.at(slot) + i);
    };
    put("const ", type_of(slot), " n", slot, " = ");
    if (needs_64_bits(kernel_.integers[slot])) return put("rp::join_words(", word(0), ", ", word(1), ");");
    put(word(0), ";");
    if (!std::ranges::binary_search(kernel_.divisors, slot)) return;
    new_line();
    put("const rp::Divisor d", slot, "{n", slot, ", ", word(1), ", ", word(2), "};");
  }

  void operand(const Node& node, int least_precedence) {
    if (precedence_of(node) < least_precedence) return put("(", node, ")");
    put(node);
  }

  void name(std::string_view prefix, const Node& node, Nodes template_arguments) {
    put(prefix, node.name);
    if (!template_arguments.empty()) put("<", template_arguments, ">");
  }

  void parameters(Nodes variables, std::string_view separator) {
    for (const Node& variable : variables) {
      const Type type = variable.type;
      put(std::exchange(separator, ", "), type);
      if (type.array_length > 0) {
        put(" (&", variable, ")[", type.array_length, "]");
      } else {
        put(" ", variable);
      }
    }
  }

  void lambda(const Node& node, std::string_view first_parameter) {
    put("[&](", first_parameter);
    parameters(node.children().subspan(1), first_parameter.empty() ? "" : ", ");
    put(") RP_INLINE ");
    block(node.children()[0]);
  }

  void part(const Node& node) {
    const std::int64_t outer_first = std::exchange(first_integer_, first_integer_ + node.number);
    const std::string_view outer_block = std::exchange(block_index_, "own_block");
    lambda(node.children()[0], "unsigned own_block");
    first_integer_ = outer_first;
    block_index_ = outer_block;
  }

  void expression(const Node& node) {
    const Nodes children = node.children();
    switch (node.kind) {
      case Kind::constant:
        return node.type == code::kBool ? put(node.number != 0 ? "true" : "false") : literal(node.number);
      case Kind::integer: return integer(first_integer_ + node.number);
      case Kind::divisor: return put("d", first_integer_ + node.number);
      case Kind::zero: return put(node.type, "{}");
      case Kind::variable: return node.number < 0 ? put(node.name) : put(node.name, node.number);
      case Kind::block_index: return put(block_index_);
      case Kind::thread_index: return put("threadIdx.x");
      case Kind::convert: return put("static_cast<", node.type, ">(", children[0], ")");
      case Kind::binary:
        operand(children[0], precedence_of(node));
        put(" ", node.name, " ");
        return operand(children[1], precedence_of(node) + 1);
      case Kind::select: operand(children[0], kLogical); return put(" ? ", children[1], " : ", children[2]);
      case Kind::subscript: operand(children[0], kPostfix); return put("[", children[1], "]");
      case Kind::call: return put(children[0], "(", children.subspan(1), ")");
      case Kind::member: operand(children[0], kPostfix); return name(".", node, children.subspan(1));
      case Kind::braces:
        if (children[0].kind != Kind::none) put(children[0]);
        return put("{", children.subspan(1), "}");
      case Kind::lambda: return lambda(node, "");
      case Kind::part: return part(node);
      case Kind::type: return put(node.type);
      case Kind::device_name: return name("rp::", node, children);
      case Kind::nested: put(children[0]); return name("::", node, children.subspan(1));
      default: fail(ErrorCode::internal, "generated code has a statement in place of an expression");
    }
  }

  void new_line() {
    text_ += '\n';
    text_.append(2 * depth_, ' ');
  }

  void lines(const Node& node) {
    if (node.kind != Kind::sequence) {
      // The test comes after the leading reads, so that all words are in flight together.
      if (node.kind != Kind::read_integer && std::exchange(must_test_block_, false)) {
        new_line();
        put("if (rp::is_spare_block(words[first_word])) return;");
      }
      new_line();
      return statement(node);
    }
    for (const Node& child : node.children()) lines(child);
  }

  void block(const Node& body) {
    put("{");
    ++depth_;
    lines(body);
    --depth_;
    new_line();
    put("}");
  }

  void define(const Node& variable, const Node& value) {
    const Type type = variable.type;
    if (type.array_length > 0)
      return put("RP_LANES(", type, ", ", variable, ", ", type.array_length, ", ", value, ");");
    if (type.kind == Type::Kind::vector && value.type != type)
      return put("RP_COLLECT(", code::stored(type.element), ", ", variable, ", ", type.lanes, ", ", value, ");");
    if (type.kind == Type::Kind::const_pointer) return put(type, " const ", variable, " = ", value, ";");
    put("const ", type, " ", variable, " = ", value, ";");
  }

  void declare(std::string_view qualifier, const Node& variable) {
    const Type type = variable.type;
    put(qualifier, type, " ", variable);
    if (type.array_length > 0) put("[", type.array_length, "]");
    put(";");
  }

  /// A local struct cannot have static data members, so constants are enumerators.
  void configure(const Node& struct_name, Nodes fields) {
    put("struct ", struct_name, " { ");
    const auto is_constant = [](const Node& field) { return field.children()[0].kind == Kind::constant; };
    for (const Node& field : fields) {
      if (!is_constant(field)) put("using ", field.name, " = ", field.children()[0], "; ");
    }
    put("enum : int {");
    std::string_view separator = " ";
    for (const Node& field : fields) {
      if (is_constant(field)) put(std::exchange(separator, ", "), field.name, " = ", field.children()[0]);
    }
    put(" }; };");
  }

  void statement(const Node& node) {
    // In the order of code::Loop.
    static constexpr std::array kLoops{"RP_EACH", "RP_ROLLED", "RP_FOR", "RP_STRIDE", "RP_STRIDE_IN_PIECES"};
    const Nodes children = node.children();
    switch (node.kind) {
      case Kind::sequence: return block(node);
      case Kind::evaluate: return put(children[0], ";");
      case Kind::define: return define(children[0], children[1]);
      case Kind::declare: return declare("", children[0]);
      case Kind::declare_shared: return declare("__shared__ ", children[0]);
      case Kind::construct:
        put(children[1], " ", children[0]);
        return children.size() > 2 ? put("(", children.subspan(2), ");") : put(";");
      case Kind::alias: return put("using ", children[0], " = ", children[1], ";");
      case Kind::configure: return configure(children[0], children.subspan(1));
      case Kind::assign: return put(children[0], " = ", children[1], ";");
      case Kind::return_value: return put("return ", children[0], ";");
      case Kind::when: put("if (", children[0], ") "); return statement(children[1]);
      case Kind::loop: put(kLoops.at(node.number), " (", children.subspan(1), ") "); return statement(children[0]);
      case Kind::barrier: return put("__syncthreads();");
      case Kind::read_integer: return read_integer(first_integer_ + node.number);
      default: fail(ErrorCode::internal, "generated code has an expression in place of a statement");
    }
  }

  const KernelTemplate& kernel_;
  const Linkage& linkage_;
  std::string& text_;
  bool must_test_block_ = false;
  std::size_t depth_ = 0;
  std::int64_t first_integer_ = 0;
  std::string_view block_index_ = "blockIdx.x";
};

}  // namespace

void print_kernel(const KernelTemplate& kernel, std::string_view name, const Linkage& linkage, std::string& source) {
  Printer{kernel, linkage, source}.function(name);
}

}  // namespace reprise::compiler
