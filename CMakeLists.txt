cmake_minimum_required(VERSION 3.25)
project(hotkvd VERSION 0.3.0 DESCRIPTION "Persistent rate limiter that speaks the Redis protocol" LANGUAGES CXX)

option(HOTKV_TESTS "Build the tests" ON)
option(HOTKV_WERROR "Treat compiler warnings as errors" OFF)
# Headers take most of the compiler's time, and a target in one piece lets it inline along a check's whole path.
option(CMAKE_UNITY_BUILD "Compile each target as one translation unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(HOTKV_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)

find_package(absl REQUIRED)
# Little of Boost.URL is used, so it is linked in, and the programs need no Boost to run.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS url)
find_package(CLI11 REQUIRED)
find_package(CURL 7.87 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
pkg_check_modules(libnghttp2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(libsystemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(libuv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(rocksdb REQUIRED IMPORTED_TARGET rocksdb)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(yaml-cpp REQUIRED IMPORTED_TARGET yaml-cpp)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
# RocksDB's pkg-config file asks for C++17, which would override the standard above.
set_target_properties(PkgConfig::rocksdb PROPERTIES INTERFACE_COMPILE_OPTIONS "")

add_library(hotkv_options INTERFACE)
target_include_directories(hotkv_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(hotkv_options INTERFACE HOTKV_VERSION="${PROJECT_VERSION}")
target_compile_options(hotkv_options INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wnon-virtual-dtor -Wimplicit-fallthrough
  -Wno-missing-field-initializers $<$<BOOL:${HOTKV_WERROR}>:-Werror>
  # GCC 12 reports overlaps that do not exist inside std::string's operator+ (GCC bug 105651).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
  # GCC 14 takes the unused room of an empty optional or InlinedVector for a value that is read.
  $<$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,14>>:-Wno-maybe-uninitialized>)
if(HOTKV_SANITIZE)
  target_compile_options(hotkv_options INTERFACE -fsanitize=${HOTKV_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(hotkv_options INTERFACE -fsanitize=${HOTKV_SANITIZE})
endif()

# For code that every check runs through.
function(hotkv_tune target)
  if(NOT HOTKV_SANITIZE)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O3>)
  endif()
endfunction()

# For code that is also linked into the Valkey module. Hidden symbols keep its calls as direct as in a program.
function(hotkv_make_loadable target)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Adds each folder below the current one that has a CMakeLists.txt.
function(hotkv_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Includes point one way: daemon -> storage -> limiter.
add_subdirectory(limiter)
add_subdirectory(storage)
add_subdirectory(daemon)
add_subdirectory(tools)
add_subdirectory(etc)

if(HOTKV_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
