reprise_device_tests(embedding STAND_IN
  SOURCES failed_calls_test.cpp failed_compiler_test.cpp fork_test.cpp full_memory_test.cpp lifetimes_test.cpp
          load_test.cpp model_files_test.cpp watched_driver.cpp
  POSED gfx942)
target_link_libraries(embedding_tests PRIVATE reprise_runtime)
# A stand-in would pass for a GPU, and get the full load.
set_tests_properties(embedding-stand-in PROPERTIES ENVIRONMENT_MODIFICATION GTEST_FILTER=set:-Load.*)
