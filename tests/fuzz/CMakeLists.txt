option(HOTKV_FUZZ "Link the fuzz targets with libFuzzer, which needs Clang" OFF)

add_library(hotkv_fuzz_support STATIC limiters.cc replies.cc script.cc)
target_link_libraries(hotkv_fuzz_support PUBLIC hotkv_commands hotkv_resp hotkv_test_model hotkv_test_support)
target_compile_options(hotkv_fuzz_support PRIVATE -O0)

# Without libFuzzer a target is still compiled, so that every build keeps it in step with the code.
function(hotkv_fuzzer name)
  set(target fuzz-${name})
  if(HOTKV_FUZZ)
    add_executable(${target} ${name}_fuzzer.cc entry.cc)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  else()
    add_library(${target} OBJECT ${name}_fuzzer.cc entry.cc)
  endif()
  target_link_libraries(${target} PRIVATE hotkv_fuzz_support ${ARGN})
  target_compile_options(${target} PRIVATE -O0)
endfunction()

hotkv_fuzzer(commands)
hotkv_fuzzer(dump hotkv_dump_format)
hotkv_fuzzer(effect hotkv_effect)
hotkv_fuzzer(grpc hotkv_test_grpc)
hotkv_fuzzer(http hotkv_http)
hotkv_fuzzer(resp hotkv_test_rig)
hotkv_fuzzer(rules hotkv_rules)
hotkv_fuzzer(store)

add_executable(make-seeds make_seeds.cc)
target_link_libraries(make-seeds PRIVATE hotkv_effect hotkv_fuzz_support)
target_compile_options(make-seeds PRIVATE -O0)
set_target_properties(make-seeds PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(HOTKV_FUZZ)
  # Only the code that reads input guides the search.
  set(guided -fsanitize=fuzzer-no-link -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/unguided.txt)
  foreach(part commands dump_format effect grpc http limiter resp rules session storage)
    target_compile_options(hotkv_${part} PRIVATE ${guided})
  endforeach()
  # The tests and the fuzzers spend most of their time here.
  target_compile_options(hotkv_limiter PRIVATE -O1)
endif()
