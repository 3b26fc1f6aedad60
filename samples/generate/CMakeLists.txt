find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(reprise-generate generator.cpp main.cpp tokenizer.cpp)
reprise_embed(reprise-generate sampling_kernel sampling.hpp sampling.hip)
reprise_warnings(reprise-generate)
target_link_libraries(reprise-generate PRIVATE reprise::reprise CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(main.cpp tokenizer.cpp PROPERTIES COMPILE_OPTIONS -O1)
