// The key under which a request is charged.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/rules/declared_gate.h"
#include "daemon/rules/visit.h"

namespace hotkv::rules {

inline constexpr std::string_view kDigestMark = "sha256:";

// Holds a key that is not in the request as it stands.
struct KeyRoom {
  std::array<char, 80> fixed;
  std::string text;
};

std::array<char, 32> Sha256(std::string_view value);

// Without blanks at its ends, and in lower case.
std::string Folded(std::string_view text);

// Each returns a view of the room.

// `203.0.113.7`, or a network such as `2001:db8:1:2::/64`.
std::string_view AddressKey(const IpAddress& address, AddressGrouping grouping, KeyRoom& room);
// kDigestMark and 64 hex digits. The value may lie in the room.
std::string_view DigestKey(std::string_view value, KeyRoom& room);

// It lies in the room, the recipe or the visit. Empty if the request lacks one of the parts.
std::string_view MakeKey(const KeyRecipe& recipe, AddressGrouping grouping, const Visit& visit, KeyRoom& room);

// A token or an API key, without any scheme Bearer before it. Empty if the request has none there.
std::string_view CredentialIn(const KeyPart& place, const Visit& visit, KeyRoom& room);

// Sets `key` to what MakeKey makes of parts with these values.
void JoinKey(std::span<const std::string_view> values, size_t plain_bytes, std::string& key);
// The values of a key that JoinKey has made of several, and has not hashed.
std::vector<std::string> SplitKey(std::string_view key);

// Whether a header, a parameter or a descriptor with this name is likely to hold a secret.
bool NamesSecret(std::string_view name);

// The token of an Authorization header, or empty if it has another scheme.
std::string_view BearerToken(std::string_view authorization);

}  // namespace hotkv::rules
