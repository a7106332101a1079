foreach(part IN ITEMS alerts dashboard kubernetes tutorial)
  add_test(NAME deploy_${part}_test COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.py)
  set_tests_properties(deploy_${part}_test PROPERTIES TIMEOUT 600 ENVIRONMENT
    "HOTKV_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/module:${PROJECT_SOURCE_DIR}/tests/front")
endforeach()
