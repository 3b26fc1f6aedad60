find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(SOUND_FILES QUIET IMPORTED_TARGET sndfile soxr)
  pkg_check_modules(AUDIO_COMMAND QUIET IMPORTED_TARGET jack kissfft-float)
  pkg_check_modules(LV2 QUIET IMPORTED_TARGET GLOBAL lv2>=1.18)
endif()
if(NOT SOUND_FILES_FOUND)
  message(STATUS "The audio engine is left out: it needs pkg-config, libsndfile and soxr.")
  return()
endif()

# Its program chooses the library, since the tests take the static layers.
add_library(audio_engine STATIC
  biquad.cpp chain.cpp control.cpp engine.cpp fields.cpp files.cpp program.cpp resample.cpp sound_file.cpp
  models/layer_graph.cpp models/nam.cpp models/onnx_constants.cpp models/onnx_file.cpp models/onnx_layers.cpp
  stages/cascade.cpp stages/context.cpp stages/convolver.cpp stages/layer_program.cpp stages/layers.cpp
  stages/limiter.cpp stages/mixer.cpp stages/model_ports.cpp stages/models.cpp stages/network.cpp
  stages/rate_converter.cpp stages/rig.cpp)
reprise_embed(audio_engine audio_kernels kernels/common.hip kernels/filter.hip kernels/convolve.hip kernels/limit.hip
  kernels/frames.hip kernels/resample.hip kernels/instruction.hpp kernels/layers.hip)
reprise_warnings(audio_engine)
reprise_unity(audio_engine)
target_include_directories(audio_engine PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_include_directories(audio_engine SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(audio_engine PUBLIC fmt::fmt nlohmann_json::nlohmann_json PkgConfig::SOUND_FILES)

# libreprise-audio.so, which users link as reprise::audio.
add_library(reprise_audio SHARED $<TARGET_OBJECTS:audio_engine>)
add_library(reprise::audio ALIAS reprise_audio)
target_link_libraries(reprise_audio
  PUBLIC reprise::reprise fmt::fmt nlohmann_json::nlohmann_json PRIVATE PkgConfig::SOUND_FILES)
target_include_directories(reprise_audio INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
reprise_exports(reprise_audio ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set(headers biquad.hpp chain.hpp engine.hpp fields.hpp limits.hpp mistake.hpp signal.hpp)
list(TRANSFORM headers PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set_target_properties(reprise_audio PROPERTIES
  OUTPUT_NAME reprise-audio
  EXPORT_NAME audio
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  PUBLIC_HEADER "${headers}")

if(AUDIO_COMMAND_FOUND)
  add_executable(reprise-audio bench.cpp cpu_chain.cpp live.cpp main.cpp pacer.cpp render.cpp)
  reprise_warnings(reprise-audio)
  target_link_libraries(reprise-audio PRIVATE reprise::audio CLI11::CLI11 PkgConfig::SOUND_FILES PkgConfig::AUDIO_COMMAND)
  set_source_files_properties(cpu_chain.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
  set_source_files_properties(bench.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O1)
else()
  message(STATUS "reprise-audio is left out: it needs JACK and KISS FFT.")
endif()

if(LV2_FOUND)
  add_subdirectory(lv2)
else()
  message(STATUS "The LV2 plugin is left out: it needs LV2's headers.")
endif()
