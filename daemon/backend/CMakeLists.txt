add_library(hotkv_backend STATIC ledger.cc local_backend.cc query.cc)
target_link_libraries(hotkv_backend PUBLIC hotkv_resp hotkv_service)
