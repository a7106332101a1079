#include "daemon/rules/keys.h"

#include <absl/strings/ascii.h>
#include <arpa/inet.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <clocale>
#include <cstring>
#include <cwctype>
#include <memory>
#include <optional>
#include <stdexcept>

#include "daemon/rules/path_forms.h"
#include "daemon/rules/percent.h"
#include "limiter/base/text.h"

namespace hotkv::rules {
namespace {

using Source = KeyPart::Source;

// Programs disagree on which of two counts, so two are as good as none.
std::string_view OnlyValue(const Headers& headers, std::string_view name) {
  const HeaderValues values = headers.Find(name);
  return values.size() == 1 ? values.front() : std::string_view();
}

// Finds the value of a name in lists of name=value. Two that differ are as good as none.
class PairSearch {
 public:
  PairSearch(std::string_view name, char separator, std::string (*decode)(std::string_view))
      : name_(name), separator_(separator), decode_(decode) {}

  void Read(std::string_view list) {
    while (!list.empty()) {
      const std::string_view pair = list.substr(0, list.find(separator_));
      list.remove_prefix(std::min(pair.size() + 1, list.size()));
      const size_t equals = pair.find('=');
      if (equals == std::string_view::npos || decode_(pair.substr(0, equals)) != name_) continue;
      std::string value = decode_(pair.substr(equals + 1));
      value_ = !value_ || *value_ == value ? std::move(value) : std::string();
    }
  }
  std::string value() const { return value_.value_or(""); }

 private:
  std::string_view name_;
  char separator_;
  std::string (*decode_)(std::string_view);
  std::optional<std::string> value_;
};

// Many sites take a cookie with quotes or escapes for the same as without.
std::string CookieDecoded(std::string_view text) {
  text = Trimmed(text);
  if (text.size() >= 2 && text.starts_with('"') && text.ends_with('"')) text = text.substr(1, text.size() - 2);
  return PercentDecoded(text);
}

std::string FindCookie(const Visit& visit, std::string_view name) {
  PairSearch search(name, ';', CookieDecoded);
  for (const std::string_view list : visit.headers.Find("Cookie")) search.Read(list);
  return search.value();
}

std::string FindParameter(std::string_view target, std::string_view name) {
  PairSearch search(name, '&', QueryDecoded);
  target = target.substr(0, target.find('#'));
  if (const size_t mark = target.find('?'); mark != std::string_view::npos) search.Read(target.substr(mark + 1));
  return search.value();
}

std::string_view ValueOf(const KeyPart& part, AddressGrouping grouping, const Visit& visit, KeyRoom& room) {
  switch (part.source) {
    case Source::kAddress:
      return AddressKey(visit.address, grouping, room);
    case Source::kHeader:
      return OnlyValue(visit.headers, part.name);
    case Source::kBearer:
      return BearerToken(OnlyValue(visit.headers, "Authorization"));
    case Source::kText:
      return part.name;
    case Source::kClaim:
      return visit.claims != nullptr ? OnlyValue(*visit.claims, part.name) : std::string_view();
    case Source::kAccount:
      return visit.account;
    case Source::kCookie:
      room.text = FindCookie(visit, part.name);
      break;
    case Source::kQuery:
      room.text = FindParameter(visit.target, part.name);
      break;
    case Source::kMethod:
      AssignInUpperCase(room.text, visit.method);
      break;
    case Source::kPath:
      room.text = visit.target.empty() ? "" : NormalPath(PathOf(visit.target));
      break;
    case Source::kHost:
      AssignInLowerCase(room.text, HostName(visit.host));
      break;
  }
  return room.text;
}

std::string_view ValueIn(const KeyRecipe& recipe, const KeyPart& part, AddressGrouping grouping, const Visit& visit,
                         KeyRoom& room) {
  const std::string_view value = ValueOf(part, grouping, visit, room);
  if (!recipe.folded) return value;
  return room.text = Folded(value);
}

void AppendKeyPart(std::string_view value, std::string& key) {
  for (const char c : value) {
    if (c == '|' || c == '\\') key += '\\';
    key += c;
  }
}

std::string_view JoinParts(const KeyRecipe& recipe, AddressGrouping grouping, const Visit& visit, KeyRoom& room) {
  KeyRoom part_room;
  room.text.clear();
  for (const KeyPart& part : recipe.parts) {
    const std::string_view value = ValueIn(recipe, part, grouping, visit, part_room);
    if (value.empty()) return {};
    if (!room.text.empty()) room.text += '|';
    AppendKeyPart(value, room.text);
  }
  return room.text;
}

char* WriteIpv4(const IpAddress& address, char* end) {
  // inet_ntop would call sprintf, which takes longer than the check.
  for (size_t i = 12; i < 16; ++i) {
    end = std::to_chars(end, end + 3, address.bytes[i]).ptr;
    *end++ = '.';
  }
  return end - 1;
}

char* WriteIpv6(const IpAddress& address, char* end) {
  inet_ntop(AF_INET6, address.bytes.data(), end, INET6_ADDRSTRLEN);
  return end + std::strlen(end);
}

}  // namespace

std::string_view AddressKey(const IpAddress& address, AddressGrouping grouping, KeyRoom& room) {
  const bool ipv4 = address.is_v4() || address.BehindNat64();
  const int bits = ipv4 ? grouping.ipv4_bits : grouping.ipv6_bits;
  const int dropped_bits = (ipv4 ? 32 : 128) - bits;
  const IpAddress network = dropped_bits == 0 ? address : address.FirstBits(128 - dropped_bits);
  char* end = ipv4 ? WriteIpv4(network, room.fixed.data()) : WriteIpv6(network, room.fixed.data());
  if (dropped_bits > 0) {
    *end++ = '/';
    end = std::to_chars(end, end + 3, bits).ptr;
  }
  return {room.fixed.data(), end};
}

std::array<char, 32> Sha256(std::string_view value) {
  // SHA256() looks the algorithm up each time, which takes longer than the digest.
  static const std::unique_ptr<EVP_MD, void (*)(EVP_MD*)> sha256(EVP_MD_fetch(nullptr, "SHA256", nullptr), EVP_MD_free);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (EVP_Digest(value.data(), value.size(), digest.data(), nullptr, sha256.get(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
  return std::bit_cast<std::array<char, SHA256_DIGEST_LENGTH>>(digest);
}

std::string Folded(std::string_view text) {
  std::string folded;
  AssignInLowerCase(folded, Trimmed(text));
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr || std::ranges::all_of(folded, absl::ascii_isascii)) return folded;
  std::wstring letters = boost::locale::conv::utf_to_utf<wchar_t>(folded);
  for (wchar_t& letter : letters) letter = static_cast<wchar_t>(towlower_l(static_cast<wint_t>(letter), unicode));
  return boost::locale::conv::utf_to_utf<char>(letters);
}

std::string_view DigestKey(std::string_view value, KeyRoom& room) {
  const auto digest = Sha256(value);
  char* digits = std::ranges::copy(kDigestMark, room.fixed.data()).out;
  return {room.fixed.data(), boost::algorithm::hex_lower(digest.begin(), digest.end(), digits)};
}

std::string_view MakeKey(const KeyRecipe& recipe, AddressGrouping grouping, const Visit& visit, KeyRoom& room) {
  const std::string_view key = recipe.parts.size() == 1 ? ValueIn(recipe, recipe.parts.front(), grouping, visit, room)
                                                        : JoinParts(recipe, grouping, visit, room);
  return (recipe.hashed && !key.empty()) || key.size() > recipe.plain_bytes ? DigestKey(key, room) : key;
}

std::string_view CredentialIn(const KeyPart& place, const Visit& visit, KeyRoom& room) {
  const std::string_view value = ValueOf(place, {}, visit, room);
  const bool has_scheme =
      value.size() > 6 && absl::ascii_isblank(static_cast<unsigned char>(value[6])) && !BearerToken(value).empty();
  return has_scheme ? BearerToken(value) : value;
}

void JoinKey(std::span<const std::string_view> values, size_t plain_bytes, std::string& key) {
  if (values.size() == 1) {
    key = values.front();
  } else {
    key.clear();
    for (size_t i = 0; i < values.size(); ++i) AppendKeyPart(values[i], key.append(i > 0 ? "|" : ""));
  }
  if (KeyRoom room; key.size() > plain_bytes) key = DigestKey(key, room);
}

std::vector<std::string> SplitKey(std::string_view key) {
  std::vector<std::string> values(1);
  for (size_t at = 0; at < key.size(); ++at) {
    if (key[at] == '|') {
      values.emplace_back();
    } else {
      values.back() += key[at] == '\\' && at + 1 < key.size() ? key[++at] : key[at];
    }
  }
  return values;
}

bool NamesSecret(std::string_view name) {
  constexpr auto kSecretWords = std::to_array<std::string_view>(
      {"key", "token", "auth", "secret", "session", "password", "passwd", "signature", "credential", "jwt", "cookie"});
  // Envoy gives this name to a value that is written in its config.
  return name != "generic_key" && std::ranges::any_of(kSecretWords, [&](std::string_view word) {
           return !std::ranges::search(name, word, {}, absl::ascii_tolower).empty();
         });
}

std::string_view BearerToken(std::string_view authorization) {
  const std::string_view scheme = authorization.substr(0, authorization.find_first_of(" \t"));
  return EqualsIgnoringCase(scheme, "Bearer") ? Trimmed(authorization.substr(scheme.size())) : std::string_view();
}

}  // namespace hotkv::rules
