#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/config/config.h"

namespace hotkv {

// Whom AUTH means when it gets only a password, and who everyone is while there are no users.
inline constexpr std::string_view kDefaultUser = "default";

// The default is everyone, while there are no users.
struct User {
  std::string name{};
  Role role = Role::kAdmin;
  Scope scope{};
};

class Users {
 public:
  Users() = default;
  explicit Users(const std::vector<DeclaredUser>& users);

  // Null if the password is wrong. The time that it takes tells nothing about that.
  std::shared_ptr<const User> Authenticate(std::string_view name, std::string_view password) const;
  // The digest is as rules::DigestKey writes it. False if there is no such user.
  bool HasOtherPassword(std::string_view name, std::string_view digest) const;
  // Null if there is none.
  const User* Find(std::string_view name) const;
  bool empty() const { return accounts_.empty(); }

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Account {
    Digest password{};
    std::shared_ptr<const User> user{};
  };

  static Digest DigestOf(std::string_view password);

  std::map<std::string, Account, std::less<>> accounts_;
};

}  // namespace hotkv
