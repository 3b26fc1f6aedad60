# libreprise.so, which users link as reprise::reprise. It takes whole the layers that define the public API, and from
# the others what those need.
add_library(reprise_shared SHARED)
add_library(reprise::reprise ALIAS reprise_shared)
foreach(layer core device module graph runtime)
  target_sources(reprise_shared PRIVATE $<TARGET_OBJECTS:reprise_${layer}>)
endforeach()
target_link_libraries(reprise_shared PRIVATE reprise_runtime)
target_include_directories(reprise_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(reprise_shared INTERFACE cxx_std_20)
reprise_exports(reprise_shared ${CMAKE_CURRENT_LIST_DIR}/exports.map)

# Before 1.0, a minor version may break programs built for the one before.
set_target_properties(reprise_shared PROPERTIES
  OUTPUT_NAME reprise
  EXPORT_NAME reprise
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
