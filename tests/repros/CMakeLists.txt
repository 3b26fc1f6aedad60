reprise_tests(repros SOURCES repros_test.cpp LIBRARIES reprise_repros reprise_faults)
add_dependencies(repros_tests reprise_stand_in)
target_compile_definitions(repros_tests PRIVATE STAND_IN_6="$<TARGET_FILE_DIR:reprise_stand_in>")
