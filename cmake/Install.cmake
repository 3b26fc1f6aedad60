# What `cmake --install` puts in place. No installed file names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The audio programs are a component of their own, since they need more libraries.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME reprise)

install(TARGETS reprise_shared EXPORT reprise INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/reprise TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/reprise RENAME copyright)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/reprise)
install(EXPORT reprise NAMESPACE reprise:: FILE reprise-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(reprise-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/reprise-config-version.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/reprise.pc.in reprise.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/reprise.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

foreach(target reprise_cli reprise-repros reprise-replay-bench onnxruntime_ep_reprise)
  if(TARGET ${target})
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()

if(TARGET reprise_audio)
  include(cmake/InstallAudio.cmake)
endif()
