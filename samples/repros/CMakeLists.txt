find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(reprise_repros STATIC catalogue.cpp report.cpp runner.cpp shrink.cpp)
reprise_internal(reprise_repros)
target_link_libraries(reprise_repros PUBLIC reprise_graph PRIVATE nlohmann_json::nlohmann_json)
file(GLOB faults CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} faults/*.hpp)
reprise_embed(reprise_repros repro_bodies ${faults})
reprise_embed(reprise_repros repro_prologue ../../graph/repro/amd_hip.hip stand_alone.hip support.hpp)

add_executable(reprise-repros main.cpp)
reprise_internal(reprise-repros)
target_link_libraries(reprise-repros PRIVATE reprise_repros CLI11::CLI11)

# The time goes in the driver, so optimising would only slow the build.
target_compile_options(reprise_repros PRIVATE -O0)
target_compile_options(reprise-repros PRIVATE -O0)
