find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(SOUND_FILES QUIET IMPORTED_TARGET sndfile soxr)
  pkg_check_modules(SOUND_HOSTS QUIET IMPORTED_TARGET jack fftw3f)
endif()
if(NOT SOUND_FILES_FOUND OR NOT SOUND_HOSTS_FOUND)
  message(STATUS "reprise-audio is left out: it needs pkg-config, libsndfile, soxr, JACK and FFTW.")
  return()
endif()

# What a product would start from. Its program chooses the library, since the tests take the static layers.
add_library(audio_engine STATIC
  biquad.cpp chain.cpp control.cpp engine.cpp fields.cpp program.cpp resample.cpp sound_file.cpp stages/cascade.cpp
  stages/context.cpp stages/convolver.cpp stages/limiter.cpp stages/mixer.cpp stages/model_ports.cpp stages/models.cpp
  stages/network.cpp stages/rig.cpp)
reprise_embed(audio_engine audio_kernels kernels.hip)
reprise_warnings(audio_engine)
target_include_directories(audio_engine PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(audio_engine PUBLIC fmt::fmt nlohmann_json::nlohmann_json PkgConfig::SOUND_FILES)

add_executable(reprise-audio bench.cpp cpu_chain.cpp live.cpp main.cpp pacer.cpp render.cpp)
reprise_warnings(reprise-audio)
target_link_libraries(reprise-audio PRIVATE audio_engine reprise::reprise CLI11::CLI11 PkgConfig::SOUND_HOSTS)
set_source_files_properties(cpu_chain.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast")
set_source_files_properties(bench.cpp chain.cpp fields.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O1)
