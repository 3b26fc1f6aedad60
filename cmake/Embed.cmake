# Run by reprise_embed. The files become one text, so their guards and their includes of each other go.
set(text "")
foreach(path IN LISTS FILES)
  file(READ ${path} content)
  string(REGEX REPLACE "#pragma once\n|#include \"[^\"]*\"\n" "" content "${content}")
  string(APPEND text "${content}")
endforeach()
file(WRITE ${OUTPUT} "#include <string_view>
namespace reprise::embedded {
extern const std::string_view ${SYMBOL};
constinit const std::string_view ${SYMBOL} = std::string_view_literals::operator\"\"sv(R\"embedded(${text})embedded\", ")
string(LENGTH "${text}" length)
file(APPEND ${OUTPUT} "${length});\n}\n")
