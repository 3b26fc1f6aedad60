find_package(nlohmann_json REQUIRED)

reprise_layer(plan
  SOURCES builder.cpp files.cpp flatten.cpp guard_summary.cpp plan.cpp size_words.cpp updates.cpp
  LAYERS compiler ops
  LIBRARIES nlohmann_json::nlohmann_json)
# Writing JSON takes no time, but optimising its library does.
set_source_files_properties(files.cpp PROPERTIES COMPILE_OPTIONS -O0)
