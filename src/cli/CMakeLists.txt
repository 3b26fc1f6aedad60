find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(reprise_cli
  bench.cpp build_plan.cpp cache.cpp check.cpp compare.cpp compile.cpp compile_kernels.cpp devices.cpp elements.cpp
  inputs.cpp inspect.cpp json.cpp main.cpp npy.cpp ops.cpp prepare.cpp profile.cpp progress_bar.cpp route.cpp run.cpp
  test_case.cpp text.cpp timing.cpp tuning.cpp warm_up.cpp)
reprise_internal(reprise_cli)
reprise_unity(reprise_cli)
target_link_libraries(reprise_cli PRIVATE reprise_runtime reprise_routing CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(reprise_cli PROPERTIES OUTPUT_NAME reprise)
# Parsing options and printing JSON take no time, but optimising their libraries does.
set_source_files_properties(json.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O0)
