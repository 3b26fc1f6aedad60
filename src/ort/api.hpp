#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include "core/cancellation.hpp"
#include "reprise/error.hpp"

namespace reprise::ort {

/// The plugin uses nothing newer, whichever headers it is built with.
inline constexpr std::uint32_t kApiVersion = 24;
static_assert(ORT_API_VERSION >= kApiVersion, "the headers of ONNX Runtime 1.24 or later are needed");

inline void check(const Ort::Status& status) { Ort::ThrowOnError(status); }

inline OrtErrorCode code_for(ErrorCode code) {
  if (code == ErrorCode::invalid_argument) return ORT_INVALID_ARGUMENT;
  if (code == ErrorCode::invalid_model) return ORT_INVALID_GRAPH;
  return code == ErrorCode::unsupported ? ORT_NOT_IMPLEMENTED : ORT_FAIL;
}

/// Every call from ONNX Runtime passes through here, so that no exception reaches it.
template <class Work>
OrtStatus* guarded(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Error& error) {
    return Ort::GetApi().CreateStatus(code_for(error.code()), error.what());
  } catch (const Cancelled&) {
    // ONNX Runtime's own words, which callers look for.
    return Ort::GetApi().CreateStatus(ORT_FAIL, "Exiting due to terminate flag being set to true.");
  } catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  } catch (...) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, "Reprise met an unknown exception");
  }
}

}  // namespace reprise::ort
