# On Debian's libraries. .ci/python runs the same tests on current ones.
foreach(part IN ITEMS storage flask client package)
  add_test(NAME python_${part}_test COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.py)
  set_tests_properties(python_${part}_test PROPERTIES TIMEOUT 600 ENVIRONMENT
    "HOTKV_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/module:${PROJECT_SOURCE_DIR}/tests/front:${PROJECT_SOURCE_DIR}/tools/clients/python")
endforeach()
