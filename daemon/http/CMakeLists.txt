# Builds files into the program, as the result of a function of page_files.h.
function(hotkv_embed function output)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} "-DFILES=${ARGN}" -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/${output}
      -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_page.cmake
    DEPENDS embed_page.cmake ${ARGN}
    VERBATIM)
  # A unity build is linted from a configured tree, where this file does not exist yet.
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${output} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# The alerts link to it. The manual's other pages are not served, so a link to one becomes its name.
find_program(LOWDOWN lowdown REQUIRED)
add_custom_command(OUTPUT runbook.html
  COMMAND sed -zE [=[s,\[([^]]*)\]\(([^#):]+)[^):]*\),\1 (`docs/\2`),g]=] ${PROJECT_SOURCE_DIR}/docs/runbook.md
    | ${LOWDOWN} -s --out-no-smarty -M title=Runbook -M css=runbook.css -o runbook.html
  DEPENDS ${PROJECT_SOURCE_DIR}/docs/runbook.md
  VERBATIM)

file(GLOB page_files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
hotkv_embed(PageFiles page_files.cc ${page_files} ${CMAKE_CURRENT_BINARY_DIR}/runbook.html)
hotkv_embed(OpenApiFiles openapi_files.cc ${CMAKE_CURRENT_SOURCE_DIR}/openapi.json)

add_library(hotkv_http STATIC
  access.cc
  callers/identify.cc
  callers/key_fetcher.cc
  callers/verifier.cc
  conversation.cc
  escapes.cc
  events_api.cc
  exchange.cc
  explain_api.cc
  gate.cc
  gate_answer.cc
  gate_state.cc
  json_body.cc
  key_list_api.cc
  limit_headers.cc
  lookup/gate_findings.cc
  lookup/limiter_walk.cc
  lookup/remedies.cc
  lookup/similar_keys.cc
  lookup_api.cc
  metrics.cc
  refusals_api.cc
  reports.cc
  request.cc
  request_reader.cc
  response.cc
  routes.cc
  site.cc
  status_api.cc
  status_json.cc
  subscription_api.cc
  usage_api.cc
  visitor.cc
  openapi_files.cc
  page_files.cc)
target_link_libraries(hotkv_http
  PUBLIC hotkv_backend hotkv_tokens
  PRIVATE CURL::libcurl absl::strings absl::time Boost::headers Boost::url nlohmann_json::nlohmann_json)
