#pragma once

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "plan/stored/files.hpp"

/// The parts of plan.json that describe plans, in each version. files.cpp does the rest.
namespace reprise::plan {

using Json = nlohmann::ordered_json;
/// The index of each kernel's code object, by the kernel's name.
using ModuleOf = std::map<std::string, std::size_t>;

Json parse_manifest(std::span<const std::byte> bytes);

/// These add their keys to `manifest`, and return the constants' file.
std::vector<std::byte> write_flat(const StoredModel& model, const ModuleOf& module_of, Json& manifest);
std::vector<std::byte> write_trees(const StoredModel& model, Json& manifest);

/// These give the model its ends and its plans, and its modules their functions.
void read_flat(const Json& manifest, const SharedBytes& constants, StoredModel& model);
void read_trees(const Json& manifest, const SharedBytes& constants, StoredModel& model);

/// Either of those, and then checks the plans. Throws Json::exception too.
void read_plans(const Json& manifest, const SharedBytes& constants, StoredModel& model);

inline void require(bool holds, std::string_view what) {
  if (!holds) fail(ErrorCode::invalid_model, "{} is wrong", what);
}

/// Makes the buffer hold those bytes of the constants' file.
void set_constant(compiler::Schedule& schedule, compiler::Buffer& buffer, const SharedBytes& constants);

ElementType type_named(std::string_view name);

}  // namespace reprise::plan
