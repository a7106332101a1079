add_test(NAME package_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-package ${PROJECT_BINARY_DIR})
set_tests_properties(package_test PROPERTIES TIMEOUT 600)
