find_package(nlohmann_json REQUIRED)

reprise_layer(plan
  SOURCES
    builder.cpp guard_summary.cpp plan.cpp size_words.cpp units.cpp updates.cpp
    stored/checks.cpp stored/files.cpp stored/flat_reader.cpp stored/flat_writer.cpp stored/flatten.cpp
    stored/size_table.cpp stored/stored_model.cpp stored/tree_reader.cpp stored/tree_writer.cpp
  LAYERS compiler ops
  LIBRARIES nlohmann_json::nlohmann_json)
