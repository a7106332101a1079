add_library(hotkv_resp STATIC reply_reader.cc reply_writer.cc request_parser.cc)
target_link_libraries(hotkv_resp PUBLIC hotkv_limiter)
hotkv_tune(hotkv_resp)
