add_library(hotkv_grpc STATIC conversation.cc conversation_frames.cc messages.cc rate_limit_service.cc retired_limiters.cc
  server.cc)
target_link_libraries(hotkv_grpc PUBLIC hotkv_backend PkgConfig::libnghttp2 PRIVATE Boost::headers Boost::url)
