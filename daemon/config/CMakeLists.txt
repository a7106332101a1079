add_library(hotkv_config STATIC
  caller_settings.cc
  choices.cc command_line.cc config_file.cc declarations.cc environment.cc envoy_files.cc envoy_folder.cc
  envoy_limiters.cc file_watch.cc gate_table.cc password.cc reloader.cc rule_table.cc settings.cc table_reader.cc
  toml_file.cc values.cc yaml_document.cc yaml_table.cc)
target_link_libraries(hotkv_config
  PUBLIC hotkv_commands hotkv_rules absl::statusor
  PRIVATE hotkv_net hotkv_storage hotkv_tokens Boost::url
    absl::strings CLI11::CLI11 fmt::fmt PkgConfig::yaml-cpp tomlplusplus::tomlplusplus)
# This runs once at a start, and CLI11 takes long to optimise.
target_compile_options(hotkv_config PRIVATE -O0)
