// Tokens and key sets. The parts are a token's header and its claims, which are signed here since no search would find
// a signature. The whole input is also tried as a token, and its second part as a provider's keys.
#include <absl/strings/escaping.h>
#include <openssl/hmac.h>

#include <array>

#include "daemon/tokens/token.h"
#include "tests/fuzz/target.h"

namespace hotkv::fuzz {
namespace {

constexpr std::string_view kSecret = "0123456789abcdef0123456789abcdef";

std::string Encoded(std::string_view bytes) { return absl::WebSafeBase64Escape({bytes.data(), bytes.size()}); }

std::string SignatureOf(const std::string& message) {
  std::array<char, 32> mac{};
  HMAC(EVP_sha256(), kSecret.data(), kSecret.size(), reinterpret_cast<const unsigned char*>(message.data()),
       message.size(), reinterpret_cast<unsigned char*>(mac.data()), nullptr);
  return Encoded({mac.data(), mac.size()});
}

}  // namespace

void TryInput(std::string_view input) {
  using enum tokens::Verdict;
  const DeclaredJwt jwt = {.issuer = "i", .audiences = {"a"}, .claims = {"sub", "b.c"}, .key_claims = {"sub"}};
  static const auto keys = tokens::KeySet::Read(DeclaredJwt::Source::kSecretFile, std::string(kSecret)).value();
  std::vector<std::string_view> parts = SplitParts(input);
  parts.resize(2);
  const std::string message = Encoded(parts[0]) + "." + Encoded(parts[1]);
  const std::string text = message + "." + SignatureOf(message);
  const tokens::Token token(text, jwt, keys.get());
  Require(token.verdict() != kValid || token.Find("sub").size() == 1, "a valid token has its key's claim");
  Require(token.VerdictAt(0) > kNoClaim || token.verdict() <= kNoClaim, "no time makes a bad token valid");

  for (const std::string& forged : {std::string(input), message + ".", message + "." + SignatureOf(text)}) {
    const tokens::Token nobody(forged, jwt, keys.get());
    Require(nobody.verdict() > kNoClaim && nobody.Find("sub").empty(), "a token that was not signed is nobody");
  }
  if (const auto fetched = tokens::KeySet::Read(DeclaredJwt::Source::kUrl, std::string(parts.back())); fetched.ok()) {
    Require(tokens::Token(text, jwt, fetched->get()).verdict() > kNoClaim, "a provider's answer holds no secret");
  }
}

}  // namespace hotkv::fuzz
