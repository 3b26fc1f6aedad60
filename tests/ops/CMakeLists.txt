reprise_tests(ops SOURCES cases_test.cpp host.cpp lowering_test.cpp operator_table_test.cpp operators_test.cpp
  LIBRARIES reprise_ops)
target_include_directories(ops_tests PRIVATE ..)
