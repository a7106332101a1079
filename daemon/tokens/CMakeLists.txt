add_library(hotkv_tokens STATIC key_set.cc token.cc)
target_link_libraries(hotkv_tokens
  PUBLIC hotkv_rules absl::statusor
  PRIVATE absl::strings nlohmann_json::nlohmann_json OpenSSL::Crypto)
