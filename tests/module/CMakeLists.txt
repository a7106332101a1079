add_library(hotkv_shifted_clock MODULE shifted_clock.cc)
set_target_properties(hotkv_shifted_clock PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

set(sanitizer_runtime "")
if(HOTKV_SANITIZE MATCHES "address|thread")
  string(SUBSTRING ${CMAKE_MATCH_0} 0 1 initial)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    set(runtime_name libclang_rt.${initial}san-${CMAKE_SYSTEM_PROCESSOR}.so)
  else()
    set(runtime_name lib${initial}san.so)
  endif()
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${runtime_name}
    OUTPUT_VARIABLE sanitizer_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  # Clang's ThreadSanitizer has no operator new, and could not free what the one in the server's jemalloc gives.
  string(APPEND sanitizer_runtime " libstdc++.so.6")
endif()
configure_file(module-server.in module-server.in @ONLY)
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/tests/bin/module-server INPUT ${CMAKE_CURRENT_BINARY_DIR}/module-server.in
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# In Python, for its cluster client. Debian's python3-redis is for Debian's interpreter.
foreach(part IN ITEMS drop_in keys storage replication cluster restore ids customers clock events)
  add_test(NAME module_${part}_test COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.py)
  set_tests_properties(module_${part}_test PROPERTIES TIMEOUT 600 ENVIRONMENT HOTKV_BUILD=${PROJECT_BINARY_DIR})
endforeach()
