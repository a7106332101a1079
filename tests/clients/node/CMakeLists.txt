add_test(NAME node_build COMMAND npm run build WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tools/clients/node)
set_tests_properties(node_build PROPERTIES FIXTURES_SETUP node_package)

foreach(part IN ITEMS client express flexible outage package)
  add_test(NAME node_${part}_test COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.js)
  set_tests_properties(node_${part}_test PROPERTIES TIMEOUT 600 FIXTURES_REQUIRED node_package
    ENVIRONMENT HOTKV_BUILD=${PROJECT_BINARY_DIR})
endforeach()
