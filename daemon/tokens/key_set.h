#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/rules/declared_gate.h"
#include "daemon/tokens/verdict.h"

struct evp_pkey_st;  // NOLINT(readability-identifier-naming): OpenSSL names it.

namespace hotkv::tokens {

// The keys that tokens may be signed with. Any thread may use it.
class KeySet {
 public:
  using Source = DeclaredJwt::Source;
  struct Key {
    // Null for a shared secret.
    std::shared_ptr<evp_pkey_st> public_key{};
    std::string secret{};
    // Each is empty unless the key says.
    std::string id{};
    std::string algorithm{};
  };

  // A key that cannot verify tokens is passed over, and it is an error if none is left. An error is a clause.
  static absl::StatusOr<std::shared_ptr<const KeySet>> Read(Source source, std::string text);

  // The token's header only chooses among what a key is fit for, so no public key is ever taken for a secret.
  Verdict Verify(std::string_view algorithm, std::string_view key_id, std::string_view message,
                 std::string_view signature) const;
  // What it was read from.
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::vector<Key> keys_;
};

// Empty if the text is not in base64url.
std::optional<std::string> DecodeBase64Url(std::string_view text);

}  // namespace hotkv::tokens
