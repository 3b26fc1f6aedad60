#pragma once

#include <cmath>

#include "runtime/models.hpp"

/// Models with open extents, for the tests of warm-ups and of plans for a range.
namespace reprise::testing::ranges {

inline Tensor sines(const Shape& shape) {
  Tensor tensor{ElementType::float32, shape};
  float angle = 0;
  for (float& value : tensor.mutable_values<float>()) value = std::sin(++angle);
  return tensor;
}

/// Each new plan or segment needs a graph, which is either made or taken from the cache.
inline std::uint64_t graphs_made() { return graph_cache_stats().hits + graph_cache_stats().misses; }

/// y = x + other, and the sums of its rows.
inline OnnxGraph rows() {
  OnnxGraph graph;
  graph.input("x", ElementType::float32, {"batch", "length"}).input("other", ElementType::float32, {"batch", "length"});
  graph.initializer("axis", indices({1})).node("Add", {"x", "other"}, {"y"});
  return graph.node("ReduceSum", {"y", "axis"}, {"sums"}).output("y").output("sums");
}

/// present = concat(past, next), and y = present * mask. So the mask is as long as the two together.
inline OnnxGraph decoder() {
  OnnxGraph graph;
  graph.input("next", ElementType::float32, {"new"}).input("past", ElementType::float32, {"old"});
  graph.input("mask", ElementType::float32, {"total"}).node("Concat", {"past", "next"}, {"present"}, {{"axis", 0}});
  return graph.node("Mul", {"present", "mask"}, {"y"}).output("present").output("y");
}

/// x as rows of 8, so its length must be a multiple of 8.
inline OnnxGraph eights() {
  OnnxGraph graph;
  graph.input("x", ElementType::float32, {"n"}).initializer("to", indices({-1, 8}));
  return graph.node("Reshape", {"x", "to"}, {"folded"}).node("Neg", {"folded"}, {"y"}).output("y");
}

/// -x if its length is odd, and otherwise 2 x.
inline OnnxGraph parity() {
  OnnxGraph graph;
  graph.input("x", ElementType::float32, {"n"}).initializer("two", count(2)).initializer("one", count(1));
  graph.node("Size", {"x"}, {"n"}).node("Mod", {"n", "two"}, {"rest"}).node("Equal", {"rest", "one"}, {"is_odd"});
  return graph
      .node("If", {"is_odd"}, {"y"},
            {{"then_branch", OnnxGraph{}.node("Neg", {"x"}, {"negated"}).output("negated")},
             {"else_branch", OnnxGraph{}.node("Add", {"x", "x"}, {"doubled"}).output("doubled")}})
      .output("y");
}

/// The positive elements of x, negated.
inline OnnxGraph positives() {
  OnnxGraph graph;
  graph.input("x", ElementType::float32, {"n"}).initializer("zero", number(0)).node("Greater", {"x", "zero"}, {"is"});
  return graph.node("Compress", {"x", "is"}, {"kept"}).node("Neg", {"kept"}, {"y"}).output("y");
}

/// next = total + the sum of x, and y = x + total.
inline OnnxGraph running_total() {
  OnnxGraph graph;
  graph.input("x", ElementType::float32, {"n"}).input("total", ElementType::float32, {1});
  graph.node("ReduceSum", {"x"}, {"sum"}).node("Add", {"total", "sum"}, {"next"});
  return graph.node("Add", {"x", "total"}, {"y"}).output("y").output("next");
}

inline Tensor ones(std::int64_t length) { return list(std::vector<float>(length, 1)); }

}  // namespace reprise::testing::ranges
