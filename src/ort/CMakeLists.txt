# Only headers are needed: the plugin gets ONNX Runtime's functions when it is registered.
set(search ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
  HINTS ENV ONNXRUNTIME_ROOT $ENV{XDG_CACHE_HOME}/reprise-tools/onnxruntime $ENV{HOME}/.cache/reprise-tools/onnxruntime
  PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session onnxruntime onnxruntime/core/session)
find_path(${search})
if(SKBUILD AND NOT ONNXRUNTIME_INCLUDE_DIR)
  execute_process(COMMAND bash -c "source scripts/lib/common.sh && install_onnxruntime"
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  find_path(${search})
endif()
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  set(advice "ONNX Runtime's headers were not found. Set ONNXRUNTIME_ROOT to a release of 1.24 or later")
  if(SKBUILD)
    message(FATAL_ERROR "${advice}, or install micromamba to have them fetched.")
  endif()
  message(STATUS "${advice}, to build its plugin.")
  return()
endif()

add_library(onnxruntime_ep_reprise MODULE
  active_runs.cpp allocator.cpp claims.cpp compute_call.cpp custom_ops.cpp device_context.cpp ep_context.cpp
  factory.cpp graph_reader.cpp host_copies.cpp optional_inputs.cpp options.cpp partition_report.cpp provider.cpp streams.cpp
  subgraph.cpp transfer.cpp user_initializers.cpp warm_up_ranges.cpp)
reprise_internal(onnxruntime_ep_reprise)
target_include_directories(onnxruntime_ep_reprise SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(onnxruntime_ep_reprise PRIVATE reprise_runtime reprise_routing)
reprise_exports(onnxruntime_ep_reprise ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(onnxruntime_ep_reprise PRIVATE LINKER:--no-undefined)

if(SKBUILD)
  install(TARGETS onnxruntime_ep_reprise reprise_cli DESTINATION onnxruntime_ep_reprise)
endif()

# The Python package as the wheel has it, for PYTHONPATH. The links are relative, so the build folder can be copied.
set(package ${PROJECT_BINARY_DIR}/python/onnxruntime_ep_reprise)
configure_file(${PROJECT_SOURCE_DIR}/python/onnxruntime_ep_reprise/__init__.py ${package}/__init__.py COPYONLY)
foreach(path ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libonnxruntime_ep_reprise.so ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/reprise)
  cmake_path(GET path FILENAME name)
  cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${package})
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
