add_executable(hotkvd daemon.cc main.cc resources.cc)
target_link_libraries(hotkvd PRIVATE hotkv_control hotkv_http hotkv_net hotkv_session PkgConfig::libsystemd)
