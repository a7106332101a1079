// Limits the guessing of passwords, for every way in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/rules/ip_address.h"
#include "daemon/service/access/users.h"
#include "limiter/registry.h"

namespace hotkv {

inline constexpr std::string_view kTooManyLogins = "DENIED too many failed logins from this address: try again in 1 s";

struct LoginAttempt {
  std::string_view user;
  std::string_view password;
  // All zeroes on a unix socket.
  IpAddress peer;
  // The peer itself, unless that is a trusted proxy and names another.
  IpAddress visitor = peer;
};

// The last good login on a connection. A proxy's connection serves many visitors, so it vouches for only one.
struct LastLogin {
  std::string user;
  IpAddress visitor;
};

class Logins {
 public:
  // Failures in a second. Whoever can pose as a proxy can invent visitors, so all those behind one have a limit too.
  static constexpr int64_t kPerAddress = 10;
  static constexpr int64_t kPerProxy = 30;
  // A failure is remembered for 100 ms, so it would take a million a second to fill this.
  static constexpr int64_t kMostAddresses = 100'000;

  enum class Outcome : uint8_t { kRight, kWrong, kTooMany };
  struct Result {
    Outcome outcome;
    // Only with kRight.
    std::shared_ptr<const User> user{};
  };

  Logins();

  // Over the limit it does not look at the password, unless the attempt repeats `last`, which the connection keeps.
  // The time is Clock::BootTimeUs.
  Result Try(const Users& users, const LoginAttempt& attempt, std::optional<LastLogin>& last, int64_t now_us);

 private:
  // A cost of 1 counts a failure, and 0 only asks. False if there is no room for one.
  bool Count(const LoginAttempt& attempt, int64_t cost, int64_t now_us);

  Registry registry_;
  Limiter& by_address_;
  Limiter& by_proxy_;
};

// For the log, after the client's address. The user's name is left out: it is often a password in the wrong place.
inline std::string DescribeFailedLogin(Logins::Outcome outcome) {
  return outcome == Logins::Outcome::kWrong ? "gave a wrong user or password"
                                            : "may not log in now, after too many failures from its address";
}

}  // namespace hotkv
