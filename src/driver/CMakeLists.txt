find_package(nlohmann_json REQUIRED)
# Static, because Boost's soname changes with every release.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost CONFIG REQUIRED COMPONENTS context)

reprise_layer(driver
  SOURCES
    elf.cpp installations.cpp library.cpp tokens.cpp
    hip/compiler.cpp hip/driver.cpp hip/libraries.cpp hip/metadata.cpp
    cuda/compiler.cpp cuda/driver.cpp
    cpu/block_runner.cpp cpu/capture.cpp cpu/clang_dialect.cpp cpu/compiler.cpp cpu/divergence.cpp cpu/driver.cpp
    cpu/escape.cpp cpu/fiber_loan.cpp cpu/graph.cpp cpu/launch.cpp cpu/memory.cpp cpu/module.cpp cpu/process.cpp
    cpu/rewrite.cpp cpu/shared_memory.cpp cpu/stream.cpp cpu/work_folder.cpp
  LAYERS core
  LIBRARIES Boost::context nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
reprise_embed(reprise_driver cuda_preamble cuda/preamble.hpp)
reprise_embed(reprise_driver cpu_prelude
  cpu/abi.hpp cpu/prelude/language.hpp cpu/prelude/math.hpp cpu/prelude/position.hpp cpu/prelude/wave.hpp
  cpu/prelude/matrix.hpp cpu/prelude/warpgroup.hpp)
