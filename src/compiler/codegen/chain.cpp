#include <algorithm>
#include <numeric>

#include "compiler/codegen/precision.hpp"
#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/schedule/chain_tiling.hpp"
#include "compiler/schedule/choices.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

std::vector<ChainLayer> layers_of(const Group& group) {
  std::vector<ChainLayer> layers;
  for (std::size_t i = 0; i < group.anchors.size(); i += 2) layers.push_back({group.anchors[i], group.anchors[i + 1]});
  return layers;
}

Expr of_layer(std::string_view name, std::size_t i) { return named(name, static_cast<std::int64_t>(i)); }

class ChainWriter {
 public:
  ChainWriter(const GroupInProgram& source, const Target& target)
      : program_{source.program},
        target_{target},
        elements_{source, writer_},
        layers_{layers_of(source.group)},
        batch_{source.group.inner},
        chain_{measure(source.fusion)},
        step_{mma_for(target, chain_.type).chain},
        tiling_{choose_tiling()} {}

  Kernel write() && {
    const std::int64_t rows = tiling_.layers.back().rows;
    const Size length = length_of(layers_.size() - 1);
    const std::int64_t phases = std::min(chain_.stride, chain_.length);
    const Size tiles = ceil_div(length, chain_.stride * rows);
    const Size blocks = batch_ * tiles * phases;
    const auto [rest, phase] = algebra_.divide(writer_.local(code::block_index(), blocks), phases);
    const auto [sequence, tile] = algebra_.divide(rest, tiles);
    sequence_ = sequence;
    first_ = phase + tile * (chain_.stride * rows);

    for (std::size_t i = 0; i < layers_.size(); ++i) {
      while (columns_.size() < layers_.size() && tiling_.layers[columns_.size()].loads_at == i)
        prepare(columns_.size());
      if (i == 0) writer_.await_previous();
      writer_.open();
      define_operand(i);
      define_epilogue(i);
      writer_.write(call_void(code::member(of_layer("layer", i), "run"),
                              {of_layer("a", i), of_layer("b", i), of_layer("epilogue", i)}));
      if (i + 1 == layers_.size()) break;
      writer_.open_after(code::barrier());
      elements_.hold(layers_[i].result, buffer(i), [this, i](const Index& index) { return locate(i, index); });
    }
    Kernel kernel = elements_.finish("chain", tiling_.waves * target_.wave_size, blocks);
    kernel.launch.kernel.shared_bytes = static_cast<int>(tiling_.shared_bytes);
    kernel.launch.uses_matrix_unit = mma_for(target_, chain_.type).uses_matrix_cores();
    kernel.family = {Group::Kind::chain, Hasher{}.add(tiling_.waves).add(chain_.type).digest()};
    return kernel;
  }

 private:
  /// A row of a layer. A row outside the sequence is computed as a copy of one inside, and no stored result depends on
  /// it.
  struct Row {
    Index slot;
    Index index;
    Guard is_wanted;
  };

  Size length_of(std::size_t i) const { return elements_.shape(layers_[i].result)[1] / batch_; }
  Value operand(std::size_t i, std::size_t which) const { return program_[layers_[i].matmul].operands[which]; }
  std::int64_t steps_of(std::size_t i) const { return ceil_div(chain_.layers[i].depth, step_.k); }
  /// The place in the sequence of a layer's first row.
  Index origin_of(std::size_t i) const { return first_ + chain_.layers[i].low * chain_.stride; }
  /// A layer's result in shared memory.
  Expr buffer(std::size_t i) const {
    const ElementType type = chain_.layers[i].result_type;
    return code::call(code::pointer(type), code::device_name("shared_at", {code::stored(type)}),
                      {tiling_.layers[i].offset});
  }

  ChainSizes measure(const Fusion& fusion) const {
    const LayerReader reader{program_, fusion, layers_};
    ChainSizes chain{program_[layers_[0].matmul].type, batch_.most(), length_of(layers_.size() - 1).most()};
    std::vector<Link> links;
    for (std::size_t to = 0; to < layers_.size(); ++to) {
      const Value result = layers_[to].result;
      chain.layers.push_back(
          {program_[result].type, elements_.shape(result)[2].fixed(), reader.depth(to), reader.operand_cost(to)});
      for (std::size_t from = 0; from < to; ++from) {
        if (reader.reads(to, from)) links.push_back(reader.link(to, from, batch_).value());
      }
    }
    chain.connect(links, 0);
    return chain;
  }

  ChainTiling choose_tiling() const {
    const std::vector<ChainTiling> ranked = rank_chain_tilings(target_, chain_);
    if (ranked.empty()) fail(ErrorCode::internal, "a chain has no tiling");
    const LayerSizes& first = chain_.layers[0];
    return choose(
        target_,
        fmt::format("chain of {} {} {}x{}x{}x{} halo {}x{}", layers_.size(), name_of(chain_.type), chain_.batch,
                    chain_.length, first.columns, first.depth, first.high - first.low, chain_.stride),
        ranked);
  }

  Index vector_of(std::size_t i) {
    return writer_.local(chunk_, steps_of(i) * step_.k / step_.vector) * step_.vector + writer_.lane(step_.vector);
  }

  void close_loader(Value value, const Index& row, const Index& vector) {
    const Size& depth = elements_.shape(value)[2];
    const Elements elements = elements_.get_or_zero(value, row * depth, vector, depth);
    writer_.write(code::return_value(elements_.pack(elements, chain_.type, step_.vector)));
    writer_.close();
  }

  /// Declares a layer and starts loading its weights. Its epilogue's per-column loads are hoisted to here too.
  void prepare(std::size_t i) {
    const std::int64_t columns = chain_.layers[i].columns;
    const std::int64_t tiles = ceil_div(columns, kTileSize);
    const Expr layer = of_layer("layer", i);
    const std::vector<code::Field> config{{"Mma", device_type_of(mma_for(target_, chain_.type))},
                                          {"kWaves", tiling_.waves},
                                          {"kRowTiles", ceil_div(tiling_.layers[i].rows, kTileSize)},
                                          {"kColumnTiles", tiles},
                                          {"kSteps", steps_of(i)},
                                          {"kHoldsWeights", tiling_.layers[i].holds_weights}};
    // Equal layers share one instance of the template, from which NVIDIA's compiler makes shorter code.
    const auto [known, is_new] = configs_.try_emplace(code::configure({}, config).digest, of_layer("Config", i));
    if (is_new) writer_.write(code::configure(known->second, config));
    writer_.write(code::construct(layer, code::device_name("ChainLayer", {known->second})));
    writer_.open_lambda(of_layer("b", i), {column_, chunk_});
    const Index column = algebra_.clamp(writer_.local(column_, tiles * kTileSize), columns);
    close_loader(operand(i, 1), column, vector_of(i));
    writer_.write(call_void(code::member(layer, "preload"), {of_layer("b", i)}));
    const Expr first_column = code::call(code::kInt, code::member(layer, "first_column"));
    columns_.push_back(writer_.local(first_column / step_.columns, tiles * kTileSize / step_.columns) * step_.columns);
  }

  Row row_of(std::size_t i) {
    const std::int64_t rows = tiling_.layers[i].rows;
    // Waves all take the same number of tiles, so the template may ask for rows past the last.
    const Index asked = writer_.local(row_, round_up(rows, kTileSize) + 2 * kTileSize * tiling_.waves);
    Row row{.slot = algebra_.clamp(asked, rows), .is_wanted = writer_.holds({asked, rows})};
    const Index place = origin_of(i) + row.slot * chain_.stride;
    const auto confined = algebra_.confine(place, length_of(i));
    row.index = sequence_ * length_of(i) + (confined ? confined->index : 0);
    if (i + 1 == layers_.size() && confined && confined->condition)
      row.is_wanted = elements_.both(row.is_wanted, writer_.holds(*confined->condition));
    return row;
  }

  void define_operand(std::size_t i) {
    writer_.open_lambda(of_layer("a", i), {row_, chunk_});
    const Index row = row_of(i).index;
    close_loader(operand(i, 0), row, vector_of(i));
  }

  void define_epilogue(std::size_t i) {
    const LayerSizes& layer = chain_.layers[i];
    const int lanes = static_cast<int>(std::gcd<std::int64_t>(layer.columns, step_.columns));
    const Expr acc = code::variable(code::array(code::kFloat, step_.columns), "acc");
    writer_.open_lambda(of_layer("epilogue", i), {row_, acc});
    const Row row = row_of(i);
    for (int piece = 0; piece < step_.columns; piece += lanes) {
      const Index vector = algebra_.divide(columns_[i] + piece, lanes).quotient;
      const std::int64_t vectors = layer.columns / lanes;
      const Guard wanted = algebra_.stays_below(vector, vectors)
                               ? row.is_wanted
                               : elements_.both(row.is_wanted, writer_.holds({vector, vectors}));
      const Index column = algebra_.clamp(vector, vectors) * lanes + writer_.lane(lanes);
      const Index index = row.index * layer.columns + column;
      writer_.open();
      elements_.provide(layers_[i].matmul,
                        acc[piece + (lanes > 1 ? code::lane(lanes) : 0)].within(writer_.innermost()));
      if (i + 1 == layers_.size()) {
        elements_.store_root(index, lanes, wanted);
      } else {
        store_in_shared(i, elements_.get(layers_[i].result, index), row.slot * tiling_.layers[i].pitch + column, lanes,
                        wanted);
      }
      writer_.close();
    }
    writer_.close();
  }

  void store_in_shared(std::size_t i, const Elements& elements, const Index& at, int lanes, const Guard& wanted) {
    const ElementType type = chain_.layers[i].result_type;
    const Expr first = writer_.position(at - writer_.lane(lanes));
    writer_.write(guarded(
        wanted, lanes > 1
                    ? call_void(code::device_name("store"), {buffer(i) + first, elements_.pack(elements, type, lanes)})
                    : code::assign(buffer(i)[first], ElementWriter::stored({elements.value}, type))));
  }

  /// The offset in shared memory of an element of a layer's result. A row that the block lacks gets some valid offset.
  Index locate(std::size_t i, const Index& index) {
    const auto [row, column] = algebra_.divide(index, chain_.layers[i].columns);
    const std::int64_t rows = tiling_.layers[i].rows;
    const Expr distance = writer_.position(row - sequence_ * length_of(i) - origin_of(i));
    const Expr slot = index_call("confined", {index_call("quotient", {distance, chain_.stride}), rows});
    return writer_.variable(slot, rows) * tiling_.layers[i].pitch + column;
  }

  const ir::Program& program_;
  const Target& target_;
  KernelWriter writer_;
  IndexAlgebra& algebra_ = writer_.algebra();
  ElementWriter elements_;
  std::vector<ChainLayer> layers_;
  Size batch_;
  ChainSizes chain_;
  Mma::InChain step_;
  ChainTiling tiling_;
  Index sequence_;
  Index first_;                 ///< The place in the sequence of the block's first row.
  std::vector<Index> columns_;  ///< A thread's first column, in each layer that has been prepared.
  std::map<Digest, Expr> configs_;
  Expr row_ = code::variable(code::kInt, "row");
  Expr column_ = code::variable(code::kInt, "column");
  Expr chunk_ = code::variable(code::kInt, "chunk");
};

}  // namespace

Kernel generate_chain(const GroupInProgram& source, const Target& target) {
  return ChainWriter{
      source, is_quantised_afterwards(source, source.group.anchors[0]) ? in_order(target) : without_splitting(target)}
      .write();
}

}  // namespace reprise::compiler
