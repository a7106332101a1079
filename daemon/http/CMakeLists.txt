file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/page_files.cc)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${page_files}" -DOUTPUT=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_page.cmake
  DEPENDS embed_page.cmake ${page_files}
  VERBATIM)

add_library(hotkv_http STATIC
  access.cc
  check_api.cc
  conversation.cc
  escapes.cc
  exchange.cc
  gate.cc
  limit_headers.cc
  metrics.cc
  request.cc
  request_reader.cc
  response.cc
  routes.cc
  site.cc
  status_api.cc
  visitor.cc
  ${embedded})
target_link_libraries(hotkv_http
  PUBLIC hotkv_service
  PRIVATE absl::strings absl::time Boost::headers Boost::url nlohmann_json::nlohmann_json OpenSSL::Crypto)
# A unity build is linted from a configured tree, where this file does not exist yet.
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
