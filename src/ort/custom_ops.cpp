#include "ort/custom_ops.hpp"

#include <algorithm>
#include <list>
#include <map>

#include "core/error.hpp"
#include "ops/catalogue.hpp"

namespace reprise::ort {
namespace {

bool is_custom_domain(std::string_view domain) {
  return !domain.empty() && domain != "ai.onnx" && domain != "com.microsoft";
}

/// Takes any inputs. Reprise claims every such node, so its kernel is never made.
struct Placeholder : OrtCustomOp {
  explicit Placeholder(const ops::Support& support) : OrtCustomOp{}, name{support.name} {
    if (support.types != "f16") fail(ErrorCode::internal, "the type of {}'s result is unknown", name);
    version = kApiVersion;
    GetName = [](const OrtCustomOp* self) { return static_cast<const Placeholder*>(self)->name.c_str(); };
    GetExecutionProviderType = [](const OrtCustomOp*) -> const char* { return nullptr; };
    GetInputTypeCount = GetOutputTypeCount = [](const OrtCustomOp*) -> std::size_t { return 1; };
    GetInputType = [](const OrtCustomOp*, std::size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; };
    GetOutputType = [](const OrtCustomOp*, std::size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16; };
    GetInputCharacteristic = [](const OrtCustomOp*, std::size_t) { return INPUT_OUTPUT_VARIADIC; };
    GetOutputCharacteristic = [](const OrtCustomOp*, std::size_t) { return INPUT_OUTPUT_REQUIRED; };
    GetInputMemoryType = [](const OrtCustomOp*, std::size_t) { return OrtMemTypeDefault; };
    GetVariadicInputMinArity = GetVariadicOutputMinArity = GetStartVersion = [](const OrtCustomOp*) { return 1; };
    GetVariadicInputHomogeneity = GetVariadicOutputHomogeneity = [](const OrtCustomOp*) { return 0; };
    GetEndVersion = [](const OrtCustomOp*) { return std::numeric_limits<int>::max(); };
    CreateKernelV2 = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*, void**) { return refusal(); };
    KernelComputeV2 = [](void*, OrtKernelContext*) { return refusal(); };
    KernelDestroy = [](void*) {};
  }

  static OrtStatus* refusal() {
    return Ort::GetApi().CreateStatus(ORT_NOT_IMPLEMENTED, "this operator runs only on RepriseExecutionProvider");
  }

  std::string name;
};

struct Domains {
  Domains() {
    for (const ops::Support& support : ops::catalogue()) {
      if (!is_custom_domain(support.domain)) continue;
      const std::string name{support.domain};
      const auto [entry, is_new] = by_name.try_emplace(name, name.c_str());
      if (is_new) all.push_back(entry->second);
      entry->second.Add(&operators.emplace_back(support));
    }
  }

  std::list<Placeholder> operators;
  std::map<std::string, Ort::CustomOpDomain> by_name;
  std::vector<OrtCustomOpDomain*> all;
};

}  // namespace

bool is_custom(const Ort::ConstNode& node) {
  const std::string domain = node.GetDomain();
  return is_custom_domain(domain) && std::ranges::any_of(ops::catalogue(), [&](const ops::Support& support) {
           return support.domain == domain && support.name == node.GetOperatorType();
         });
}

std::span<OrtCustomOpDomain* const> custom_domains() {
  // Session options may hold them after the factory has gone.
  static const Domains& domains = *new Domains;
  return domains.all;
}

}  // namespace reprise::ort
