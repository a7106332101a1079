add_library(hotkv_net STATIC
  address.cc connection.cc datagram_port.cc dial.cc handshake_thread.cc hub.cc io_thread.cc loop.cc network.cc
  serial_lock.cc serialized.cc server_url.cc tls.cc)
target_link_libraries(hotkv_net
  PUBLIC hotkv_limiter absl::status absl::statusor
  PRIVATE Boost::url OpenSSL::SSL PkgConfig::libuv Threads::Threads)
