#include "compiler/fusion/chains.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>

#include "compiler/schedule/chain_tiling.hpp"
#include "compiler/schedule/choices.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

// Bounds compile time.
constexpr std::size_t kMostLayers = 12;
// Every block loads all the weights, and a wave takes 16 columns.
constexpr std::size_t kMostWeightBytes = 80 << 10;
constexpr std::int64_t kMostColumns = 256;
// Arguments may take 4 KiB.
constexpr std::size_t kMostLoaded = 16;

/// Layers that could be one kernel.
struct Span {
  std::size_t first;
  std::size_t last;
  Size batch;
  double cycles;
};

/// One way to divide consecutive layers into kernels.
struct Cutting {
  std::string option;
  std::vector<const Span*> chains;

  const std::string& name() const { return option; }
};

class ChainFinder {
 public:
  ChainFinder(const ir::Program& program, const Target& target, Fusion& fusion, std::vector<ChainLayer> layers)
      : program_{program}, target_{target}, fusion_{fusion}, reader_{program, fusion, std::move(layers)} {
    for (const Value input : program.inputs) {
      const ir::Node& node = program[input];
      if (!node.shape.empty() && node.size != 0 && std::ranges::count(batches_, node.shape[0]) == 0)
        batches_.push_back(node.shape[0]);
    }
    std::ranges::stable_sort(batches_, {}, &Size::most);
    for (std::size_t i = 0; i < layers_.size(); ++i) place_[layers_[i].result] = i;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const ir::Node& result = program[layers_[i].result];
      layer_sizes_.push_back({result.type, result.shape[2].fixed(), reader_.depth(i), reader_.operand_cost(i)});
      readers_.push_back(readers_of(layers_[i].result));
    }
  }

  void run() {
    std::vector<Span> spans;
    for (std::size_t last = 1; last < layers_.size(); ++last) {
      for (std::size_t first = last; first-- > 0 && last - first < kMostLayers && can_lead_to(first, last);) {
        if (const std::optional<Span> span = span_of(first, last)) spans.push_back(*span);
      }
    }
    // Each set of overlapping spans is a separate tuning choice.
    std::ranges::stable_sort(spans, {}, &Span::first);
    for (auto begin = spans.begin(), end = begin; begin != spans.end(); begin = end) {
      std::size_t last = begin->last;
      for (; end != spans.end() && end->first <= last; ++end) last = std::max(last, end->last);
      decide({begin, end}, last);
    }
    std::erase_if(fusion_.groups, [&](const Group& group) {
      return group.kind == Group::Kind::contraction && fusion_.placement[group.root] == Placement::inlined;
    });
  }

 private:
  const ir::Node& matmul(std::size_t layer) const { return program_[layers_[layer].matmul]; }

  /// The layers that read `result`; none if anything else does.
  std::set<std::size_t> readers_of(Value result) const {
    std::set<std::size_t> readers;
    for (std::set<Value> pending{result}; !pending.empty();) {
      const Value value = pending.extract(pending.begin()).value();
      if (value != result && fusion_.placement[value] != Placement::inlined) {
        if (!place_.contains(value)) return {};
        readers.insert(place_.at(value));
        continue;
      }
      if (uses_.is_output(value)) return {};
      pending.insert(uses_.users(value).begin(), uses_.users(value).end());
    }
    return readers;
  }

  bool can_lead_to(std::size_t layer, std::size_t last) const {
    return !readers_[layer].empty() && *readers_[layer].rbegin() <= last && matmul(layer).type == matmul(last).type;
  }

  std::optional<std::vector<Link>> links_of(std::size_t first, std::size_t last, const Size& batch) {
    for (std::size_t i = first; i <= last; ++i) {
      if (!matmul(i).shape[1].divided_by(batch)) return std::nullopt;
    }
    std::vector<Link> links;
    for (std::size_t from = first; from < last; ++from) {
      for (const std::size_t to : readers_[from]) {
        const auto [known, is_new] = links_.try_emplace({to, from, batch.digest()});
        std::optional<Link>& link = known->second;
        if (is_new) link = reader_.link(to, from, batch);
        if (!link) return std::nullopt;
        links.push_back(*link);
      }
    }
    std::ranges::stable_sort(links, {}, &Link::to);
    return links;
  }

  std::optional<Span> span_of(std::size_t first, std::size_t last) {
    for (const Size& batch : batches_) {
      const std::optional<std::vector<Link>> links = links_of(first, last, batch);
      if (!links) continue;
      ChainSizes chain{matmul(last).type, batch.most(), (matmul(last).shape[1] / batch).most()};
      for (std::size_t i = first; i <= last; ++i) chain.layers.push_back(layer_sizes_[i]);
      chain.connect(*links, first);
      const std::vector<ChainTiling> ranked = rank_chain_tilings(target_, chain);
      if (!ranked.empty()) return Span{first, last, batch, ranked[0].cycles};
    }
    return std::nullopt;
  }

  /// The fastest chains of up to `most` layers, if each kernel costs `penalty` more than expected.
  std::vector<const Span*> cut(std::span<const Span> spans, std::size_t last, std::size_t most, double penalty) const {
    struct Way {
      double cycles = 0;
      const Span* last_chain = nullptr;  ///< Null if the last layer is a kernel of its own.
    };
    const std::size_t first = spans[0].first;
    std::vector<Way> before(1);
    for (std::size_t i = first; i <= last; ++i) {
      Way best{before.back().cycles +
               (penalty + cycles_apart(target_, matmul(i).type, matmul(i).shape[1].most(), layer_sizes_[i]))};
      auto span = std::ranges::partition_point(spans, [&](const Span& each) { return each.first + most <= i; });
      for (; span != spans.end() && span->first < i; ++span) {
        const double cycles = before[span->first - first].cycles + penalty + span->cycles;
        if (span->last == i && cycles < best.cycles) best = {cycles, &*span};
      }
      before.push_back(best);
    }
    std::vector<const Span*> chains;
    for (std::size_t end = before.size() - 1; end > 0;) {
      const Span* chain = before[end].last_chain;
      if (chain != nullptr) chains.push_back(chain);
      end = chain != nullptr ? chain->first - first : end - 1;
    }
    std::ranges::reverse(chains);
    return chains;
  }

  void decide(std::span<const Span> spans, std::size_t last) {
    std::vector<Cutting> options{{"estimated", cut(spans, last, kMostLayers, 0)}};
    for (const std::size_t most : {1, 2, 4, 6, 8, 10, 12}) {
      constexpr double kEager = 8000;
      Cutting cutting{most == 1 ? "apart" : fmt::format("up to {}", most), cut(spans, last, most, kEager)};
      const auto same = std::ranges::find(options, cutting.chains, &Cutting::chains);
      if (same == options.end()) {
        options.push_back(std::move(cutting));
      } else if (same->option == "estimated") {
        same->option = cutting.option;
      }
    }
    const std::size_t first = spans[0].first;
    const std::string subject =
        fmt::format("chains of {} from {} {}x{}x{}", last - first + 1, name_of(matmul(first).type),
                    matmul(first).shape[1].most(), layer_sizes_[first].columns, layer_sizes_[first].depth);
    for (const Span* span : choose(target_, subject, options).chains) commit(*span);
  }

  void commit(const Span& span) {
    std::vector<Value> anchors;
    for (std::size_t i = span.first; i <= span.last; ++i) {
      const Value result = layers_[i].result;
      anchors.insert(anchors.end(), {layers_[i].matmul, result});
      if (i < span.last) fusion_.placement[result] = Placement::inlined;
    }
    const Value root = layers_[span.last].result;
    // Groups are sorted by root, and a copy comes after the group that computes its value.
    Group& group = *std::ranges::lower_bound(fusion_.groups, root, {}, &Group::root);
    group.kind = Group::Kind::chain;
    group.anchors = std::move(anchors);
    group.inner = span.batch;
  }

  const ir::Program& program_;
  const Target& target_;
  Fusion& fusion_;
  Uses uses_{program_};
  LayerReader reader_;
  const std::vector<ChainLayer>& layers_ = reader_.layers();
  Sizes batches_{1};  ///< The candidates for the batch size.
  std::map<Value, std::size_t> place_;
  std::vector<LayerSizes> layer_sizes_;
  std::vector<std::set<std::size_t>> readers_;
  std::map<std::tuple<std::size_t, std::size_t, Digest>, std::optional<Link>> links_;
};

bool loads_few_values(const ir::Program& program, const Fusion& fusion, Value root) {
  std::size_t loaded = 0;
  for (std::set<Value> pending{root}; !pending.empty();) {
    const Value value = pending.extract(std::prev(pending.end())).value();
    if (value == root || fusion.placement[value] == Placement::inlined) {
      pending.insert(program[value].operands.begin(), program[value].operands.end());
    } else {
      ++loaded;
    }
  }
  return loaded <= kMostLoaded;
}

bool can_be_layer(const ir::Program& program, const Fusion& fusion, const Group& group) {
  if (group.kind != Group::Kind::contraction || group.anchors.size() != 1) return false;
  const ir::Node& matmul = program[group.anchors[0]];
  const ir::Node& weights = program[matmul.operands[1]];
  return is_float(weights.type) && matmul.shape[0] == 1 && matmul.shape[2].is_fixed() && weights.size.is_fixed() &&
         matmul.shape[2].fixed() <= kMostColumns && program[group.root].shape == matmul.shape &&
         fusion.placement[under_views(program, matmul.operands[1])] == Placement::folded &&
         bytes_of(weights.type, weights.size.fixed()) <= kMostWeightBytes &&
         loads_few_values(program, fusion, group.root);
}

}  // namespace

void join_chains(const ir::Program& program, const Target& target, Fusion& fusion) {
  // On a plain CPU a launch costs next to nothing.
  if (target.max_threads == 1) return;
  std::vector<ChainLayer> layers;
  for (const Group& group : fusion.groups) {
    if (can_be_layer(program, fusion, group)) layers.push_back({group.anchors[0], group.root});
  }
  const Target for_chains = without_splitting(target);
  if (layers.size() > 1) ChainFinder{program, for_chains, fusion, std::move(layers)}.run();
}

}  // namespace reprise::compiler
