# The component `audio`: the engine's library and headers, its command and the LV2 plugin.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME audio)

# Installs `target` in `folder`, from where it finds the libraries.
function(install_beside_libraries target folder)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full)
  file(RELATIVE_PATH to_lib ${full} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${to_lib})
  install(TARGETS ${target} DESTINATION ${folder})
endfunction()

set_target_properties(reprise_audio PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS reprise_audio EXPORT reprise-audio
  PUBLIC_HEADER DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/reprise/audio)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/reprise-audio RENAME copyright)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/reprise-audio)
install(EXPORT reprise-audio NAMESPACE reprise:: FILE reprise-audio-targets.cmake DESTINATION ${package_folder})
configure_file(cmake/reprise-audio-config.cmake.in reprise-audio-config.cmake @ONLY)
write_basic_package_version_file(reprise-audio-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/reprise-audio-config.cmake ${PROJECT_BINARY_DIR}/reprise-audio-config-version.cmake
  DESTINATION ${package_folder})

configure_file(cmake/reprise-audio.pc.in reprise-audio.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/reprise-audio.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET reprise-audio)
  install_beside_libraries(reprise-audio ${CMAKE_INSTALL_BINDIR})
endif()

if(TARGET reprise_lv2)
  # Hosts look in lib/lv2, also where libraries have a folder for each architecture.
  install_beside_libraries(reprise_lv2 lib/lv2/reprise.lv2)
  install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lv2 DESTINATION lib FILES_MATCHING PATTERN *.ttl)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME reprise)
