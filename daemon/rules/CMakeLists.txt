add_library(hotkv_rules STATIC
  accounts.cc
  descriptors.cc
  gate_check.cc
  ip_address.cc
  keys.cc
  matcher.cc
  meant_key.cc
  path_forms.cc
  percent.cc
  rule_warnings.cc
  ticket.cc)
target_link_libraries(hotkv_rules
  PUBLIC hotkv_commands hotkv_spreadsheet absl::flat_hash_map absl::inlined_vector absl::statusor
  PRIVATE absl::strings Boost::headers Boost::url fmt::fmt OpenSSL::Crypto)
