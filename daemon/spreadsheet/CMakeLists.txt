find_library(CSV_LIBRARY csv REQUIRED)

add_library(hotkv_spreadsheet STATIC spreadsheet.cc)
target_link_libraries(hotkv_spreadsheet
  PUBLIC hotkv_limiter absl::status
  PRIVATE hotkv_storage absl::strings Boost::headers fmt::fmt ${CSV_LIBRARY})
