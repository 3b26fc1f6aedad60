# The tests also link these objects, to count what the callback allocates and locks.
add_library(audio_plugin OBJECT loader.cpp player.cpp plugin.cpp)
reprise_warnings(audio_plugin)
reprise_unity(audio_plugin)
target_include_directories(audio_plugin PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(audio_plugin PUBLIC PkgConfig::LV2 fmt::fmt nlohmann_json::nlohmann_json)

set(bundle ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lv2/reprise.lv2)
add_library(reprise_lv2 MODULE)
target_link_libraries(reprise_lv2 PRIVATE audio_plugin reprise::audio)
reprise_exports(reprise_lv2 ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(reprise_lv2 PROPERTIES PREFIX "" OUTPUT_NAME reprise LIBRARY_OUTPUT_DIRECTORY ${bundle})

configure_file(manifest.ttl ${bundle}/manifest.ttl COPYONLY)
configure_file(parameters.ttl ${bundle}/parameters.ttl COPYONLY)

# Writes KIND.ttl, with the audio ports that have these symbols.
function(describe_plugin kind)
  set(index 6)
  foreach(symbol IN LISTS ARGN)
    string(REGEX REPLACE "^in.*" Input direction ${symbol})
    string(REGEX REPLACE "^out.*" Output direction ${direction})
    string(REGEX REPLACE "^(in|out)" ${direction} name ${symbol})
    string(REPLACE "_" " " name ${name})
    string(APPEND audio_ports " , [
\t\ta lv2:${direction}Port , lv2:AudioPort ;
\t\tlv2:index ${index} ;
\t\tlv2:symbol \"${symbol}\" ;
\t\tlv2:name \"${name}\"
\t]")
    math(EXPR index "${index} + 1")
  endforeach()
  configure_file(plugin.ttl.in ${bundle}/${kind}.ttl)
endfunction()
describe_plugin(mono in out)
describe_plugin(stereo in_left out_left in_right out_right)
