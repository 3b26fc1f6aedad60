# What `cpack` writes: a Debian package for each component of Install.cmake.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Reprise authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_REPRISE_PACKAGE_NAME reprise)
set(CPACK_DEBIAN_REPRISE_DESCRIPTION "The library, its headers and its commands.")
# The cpu device compiles its kernels at run time.
set(CPACK_DEBIAN_REPRISE_PACKAGE_RECOMMENDS g++)
# This also has the package run ldconfig.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

set(CPACK_DEBIAN_AUDIO_PACKAGE_NAME reprise-audio)
set(CPACK_DEBIAN_AUDIO_PACKAGE_SECTION sound)
set(CPACK_DEBIAN_AUDIO_DESCRIPTION "Real-time audio on a GPU: the engine, its command and an LV2 plugin.")
set(CPACK_DEBIAN_AUDIO_PACKAGE_DEPENDS "reprise (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

include(CPack)
