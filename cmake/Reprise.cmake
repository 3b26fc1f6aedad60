function(reprise_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
  # GCC 12 warns falsely inside std::string and std::vector when it optimises.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${REPRISE_WARNINGS_AS_ERRORS})
endfunction()

# For a target that sees past the public API.
function(reprise_internal target)
  reprise_warnings(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

# Most of a source's compile time goes to the same headers and templates. Names that are local to a file must
# therefore differ from those in the target's other files.
function(reprise_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${REPRISE_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 16)
endfunction()

# One layer: the static library reprise_<name>.
function(reprise_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LAYERS;LIBRARIES")
  add_library(reprise_${name} STATIC ${ARG_SOURCES})
  reprise_internal(reprise_${name})
  reprise_unity(reprise_${name})
  list(TRANSFORM ARG_LAYERS PREPEND reprise_)
  target_include_directories(reprise_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_compile_features(reprise_${name} PUBLIC cxx_std_20)
  target_link_libraries(reprise_${name} PUBLIC ${ARG_LAYERS} PRIVATE ${ARG_LIBRARIES})
endfunction()

# For a shared object that holds layers: it exports only what the version script `exports` lists. Devices and their
# threads last as long as the process, so it is never unloaded.
function(reprise_exports target exports)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports},-z,nodelete)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

# Makes the text of FILES, joined in order, available to `target` as
# `namespace reprise::embedded { extern const std::string_view <symbol>; }`.
function(reprise_embed target symbol)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE files)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} "-DFILES=${files}" -DOUTPUT=${output} -P ${script}
    DEPENDS ${files} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
