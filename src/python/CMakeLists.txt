# The package `reprise`. scripts/test installs nanobind where this looks.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  set(in_venv reprise-tools/venv/lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages)
  find_package(nanobind CONFIG QUIET
    HINTS ${Python_SITELIB} $ENV{XDG_CACHE_HOME}/${in_venv} $ENV{HOME}/.cache/${in_venv} PATH_SUFFIXES nanobind/cmake)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "Python's headers were not found. On Debian or Ubuntu, install python3-dev.")
  endif()
  message(STATUS "Python's headers or nanobind were not found, so the package `reprise` is left out.")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/reprise)
nanobind_add_module(reprise_python NOMINSIZE NB_SUPPRESS_WARNINGS
  devices.cpp graphs.cpp models.cpp module.cpp tensors.cpp)
reprise_internal(reprise_python)
reprise_unity(reprise_python)
target_link_libraries(reprise_python PRIVATE reprise_runtime)
reprise_exports(reprise_python ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(reprise_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
nanobind_add_stub(reprise_python_stub MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package}
  DEPENDS reprise_python)
foreach(name __init__.py py.typed)
  configure_file(${PROJECT_SOURCE_DIR}/python/reprise/${name} ${package}/${name} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS reprise_python DESTINATION reprise)
  install(FILES ${package}/_core.pyi DESTINATION reprise)
endif()
