find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

reprise_layer(core
  SOURCES background_jobs.cpp cancellation.cpp element_type.cpp error.cpp file.cpp float8.cpp fork.cpp hash.cpp
          limits.cpp log.cpp mapping_guard.cpp nibbles.cpp printable.cpp shape.cpp tensor.cpp thread_pool.cpp
          version.cpp watched_file.cpp
  LIBRARIES spdlog::spdlog Threads::Threads ${XXHASH_LIBRARY})
target_include_directories(reprise_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS REPRISE_VERSION="${PROJECT_VERSION}")
