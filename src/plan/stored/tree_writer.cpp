// Version 2 of plan.json: each plan as its tree of segments.
#include "core/shape.hpp"
#include "ir/host_weights.hpp"
#include "ir/library_op.hpp"
#include "plan/stored/fields.hpp"
#include "plan/stored/size_table.hpp"

namespace reprise::plan {
namespace {

class TreeWriter {
 public:
  std::vector<std::byte> run(const StoredModel& model, Json& manifest) && {
    manifest["holds"] = model.holds;
    manifest["inputs"] = write(model.ends.graph.inputs);
    manifest["outputs"] = write(model.ends.graph.outputs);
    manifest["kernels"] = Json::array();
    for (const StoredModel::Module& module : model.modules) manifest["kernels"].push_back(module.functions);
    for (const Plan& plan : model.plans) manifest["plans"].push_back(write_plan(plan));
    return std::move(constants_);
  }

 private:
  Json write_plan(const Plan& plan) {
    Json json{{"inputs", write(plan.signature)}, {"state", write(plan.state)}, {"nodes", plan.node_names.all()}};
    std::map<SegmentId, std::size_t> numbers;
    for (const auto& [id, segment] : plan.segments) {
      sizes_ = {};
      Json entry = write(segment);
      if (segment.parent) entry["parent"] = numbers.at(*segment.parent);
      for (std::size_t i = 0; i < segment.programs.size(); ++i)
        place_constants(segment.programs[i].schedule, entry["programs"][i]["buffers"]);
      entry["sizes"] = sizes_.table();
      numbers[id] = json["segments"].size();
      json["segments"].push_back(std::move(entry));
    }
    return json;
  }

  void place_constants(const compiler::Schedule& schedule, Json& entries) {
    ir::WeightEvaluator evaluator{schedule.program};
    for (std::size_t i = 0; i < schedule.buffers.size(); ++i) {
      const ir::Value value = schedule.buffers[i].value;
      if (schedule.buffers[i].kind != compiler::Buffer::Kind::constant) continue;
      entries[i]["offset"] = offset_of(schedule.program[value].key, [&] { return evaluator.evaluate(value); });
    }
  }

  /// All plans share a constant.
  std::size_t offset_of(const Digest& key, const std::function<Tensor()>& evaluate) {
    const auto [known, is_new] = offsets_.try_emplace(key, constants_.size());
    if (is_new) {
      const Tensor value = evaluate();
      constants_.insert(constants_.end(), value.bytes().begin(), value.bytes().end());
      constants_.resize(round_up(std::ssize(constants_), compiler::kBufferAlignment));
    }
    return known->second;
  }

  Json write(const fields::Plain auto& x) { return x; }
  Json write(const ir::Size& x) { return sizes_.write(x); }
  Json write(ir::Value x) { return x.id; }
  Json write(ElementType x) { return name_of(x); }
  Json write(ir::Op x) { return name_of(x); }
  Json write(ir::Function x) { return name_of(x); }
  Json write(const ir::LibraryOp* x) { return x != nullptr ? Json(x->name) : Json{}; }
  Json write(const Tensor& x) {
    return {{"type", write(x.type())},
            {"shape", x.shape()},
            {"offset", offset_of(digest_of(x.bytes()), [&] { return x; })}};
  }
  template <class T>
    requires std::is_enum_v<T>
  Json write(T x) {
    return fields::names(x).at(static_cast<std::size_t>(x));
  }
  template <fields::Struct T>
  Json write(const T& x) {
    Json json = Json::object();
    fields::of(x, [&](const char* key, const auto& member) { json[key] = write(member); });
    return json;
  }
  template <class T>
  Json write(const std::vector<T>& all) {
    Json json = Json::array();
    for (const T& each : all) json.push_back(write(each));
    return json;
  }
  template <class T>
  Json write(const std::optional<T>& x) {
    return x ? write(*x) : Json{};
  }
  template <class A, class B>
  Json write(const std::pair<A, B>& x) {
    return Json::array({write(x.first), write(x.second)});
  }
  template <class... T>
  Json write(const std::variant<T...>& x) {
    Json json = std::visit([&](const auto& each) { return write(each); }, x);
    json["kind"] = fields::names(x).at(x.index());
    return json;
  }

  SizeWriter sizes_;
  std::vector<std::byte> constants_;
  std::map<Digest, std::size_t> offsets_;
};

}  // namespace

std::vector<std::byte> write_trees(const StoredModel& model, Json& manifest) {
  return TreeWriter{}.run(model, manifest);
}

}  // namespace reprise::plan
