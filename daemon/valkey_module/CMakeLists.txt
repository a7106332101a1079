add_library(hotkv-module MODULE
  allocator.cc
  batch_command.cc
  command_registration.cc
  directory.cc
  effect_command.cc
  engine.cc
  front_commands.cc
  key_space.cc
  limiter_clock.cc
  module.cc
  server_events.cc
  upkeep.cc
  value.cc
  value_type.cc)
target_link_libraries(hotkv-module PRIVATE hotkv_commands hotkv_resp)
hotkv_make_loadable(hotkv-module)
# MODULE LIST shows a number: 1.2.3 is 10203.
math(EXPR version_number "${PROJECT_VERSION_MAJOR} * 10000 + ${PROJECT_VERSION_MINOR} * 100 + ${PROJECT_VERSION_PATCH}")
target_compile_definitions(hotkv-module PRIVATE HOTKV_VERSION_NUMBER=${version_number})
set_target_properties(hotkv-module PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# A private copy of the standard library allocates through allocator.cc too, and leaves other modules theirs.
target_link_options(hotkv-module PRIVATE
  -static-libstdc++ LINKER:--as-needed LINKER:--gc-sections LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# Redis and Valkey refuse a module that is not executable, and on Debian CMake installs libraries without that bit.
install(TARGETS hotkv-module LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/hotkv
  PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
