#include "daemon/service/access/logins.h"

#include <utility>

#include "daemon/rules/keys.h"
#include "limiter/base/random_seed.h"
#include "limiter/requests/account.h"

namespace hotkv {
namespace {

Limiter& CreateLoginLimiter(Registry& registry, std::string name, int64_t per_second) {
  const Policy policy = {
      .algorithm = Algorithm::kTokenBucket, .limit = per_second, .window_ms = 1000, .max_keys = Logins::kMostAddresses};
  return *registry.Create({.name = std::move(name), .policy = policy}, Operation::Unsaved({}));
}

}  // namespace

Logins::Logins()
    : registry_(RandomSeed()),
      by_address_(CreateLoginLimiter(registry_, "address", kPerAddress)),
      by_proxy_(CreateLoginLimiter(registry_, "proxy", kPerProxy)) {}

Logins::Result Logins::Try(const Users& users, const LoginAttempt& attempt, std::optional<LastLogin>& last,
                           int64_t now_us) {
  const bool repeats = last && last->user == attempt.user && last->visitor.bytes == attempt.visitor.bytes;
  if (!repeats && !Count(attempt, 0, now_us)) return {Outcome::kTooMany};
  if (std::shared_ptr<const User> user = users.Authenticate(attempt.user, attempt.password)) {
    if (!repeats) last = LastLogin{std::string(attempt.user), attempt.visitor};
    return {Outcome::kRight, std::move(user)};
  }
  // Someone else may have the connection by now, or the password may have changed.
  last.reset();
  Count(attempt, 1, now_us);
  return {Outcome::kWrong};
}

bool Logins::Count(const LoginAttempt& attempt, int64_t cost, int64_t now_us) {
  const Operation operation = Operation::Unsaved({.steady_us = now_us});
  const auto count = [&](Limiter& limiter, const IpAddress& address) {
    rules::KeyRoom room;
    // Not "::/64", which ::1 has.
    const std::string_view key = address.bytes == IpAddress().bytes ? "unix" : rules::AddressKey(address, {}, room);
    Account account(limiter, limiter.Hash(key), operation);
    return (cost == 0 ? account.Decide(1) : account.Check(cost).value).allowed;
  };
  return count(by_address_, attempt.visitor) &&
         (attempt.visitor.bytes == attempt.peer.bytes || count(by_proxy_, attempt.peer));
}

}  // namespace hotkv
