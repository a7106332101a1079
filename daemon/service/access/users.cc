#include "daemon/service/access/users.h"

#include "daemon/rules/keys.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <stdexcept>

namespace hotkv {

Users::Users(const std::vector<DeclaredUser>& users) {
  for (const auto& [name, password, role, scope] : users)
    accounts_[name] = {DigestOf(password), std::make_shared<const User>(User{name, role, scope})};
}

std::shared_ptr<const User> Users::Authenticate(std::string_view name, std::string_view password) const {
  // Digests have one length, so not even that of the password shows. An unknown name costs the same.
  const Digest given = DigestOf(password);
  const auto found = accounts_.find(name);
  const Digest wanted = found != accounts_.end() ? found->second.password : Digest();
  const bool matches = CRYPTO_memcmp(given.data(), wanted.data(), given.size()) == 0;
  return matches && found != accounts_.end() ? found->second.user : nullptr;
}

bool Users::HasOtherPassword(std::string_view name, std::string_view digest) const {
  const auto found = accounts_.find(name);
  return found != accounts_.end() &&
         digest != fmt::format("{}{:02x}", rules::kDigestMark, fmt::join(found->second.password, ""));
}

const User* Users::Find(std::string_view name) const {
  const auto found = accounts_.find(name);
  return found != accounts_.end() ? found->second.user.get() : nullptr;
}

Users::Digest Users::DigestOf(std::string_view password) {
  Digest digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(password.data()), password.size(), digest.data()) == nullptr) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
  return digest;
}

}  // namespace hotkv
