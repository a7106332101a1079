// A gate as the config file declares it. docs/rules.md says what each part means.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/rules/fault.h"
#include "daemon/rules/ip_address.h"
#include "daemon/rules/report_terms.h"

namespace hotkv {

namespace rules {
class Accounts;
}  // namespace rules

struct KeyPart {
  enum class Source : uint8_t {
    kAddress,
    kHeader,
    kBearer,
    kCookie,
    kQuery,
    kMethod,
    kPath,
    kHost,
    kText,
    kClaim,
    kAccount
  };

  Source source = Source::kAddress;
  // The name of the header, cookie, parameter or claim, or the text itself.
  std::string name{};

  bool operator==(const KeyPart&) const = default;
};

// By default a longer key is hashed, so that no stranger's key takes much more memory than a digest does.
inline constexpr size_t kPlainKeyBytes = 128;

struct KeyRecipe {
  // At least one.
  std::vector<KeyPart> parts = {KeyPart()};
  bool hashed = false;
  // A longer key is hashed anyway. It is at most kMaxKeyBytes.
  size_t plain_bytes = kPlainKeyBytes;
  // Each part loses the blanks at its ends, and its letter case.
  bool folded = false;

  bool operator==(const KeyRecipe&) const = default;
};

// Addresses that share this many leading bits are one visitor.
struct AddressGrouping {
  int ipv4_bits = 32;
  // One subscriber has a whole /64 to choose from.
  int ipv6_bits = 64;
};

struct HeaderCondition {
  std::string name;
  std::vector<std::string> values;
};

// An empty list sets no condition. Of any other, one item has to match. The texts are patterns.
struct Conditions {
  // In upper case.
  std::vector<std::string> methods{};
  std::vector<std::string> paths{};
  // In lower case.
  std::vector<std::string> hosts{};
  std::vector<IpNetwork> networks{};
  // An item matches if all of its headers do.
  std::vector<std::vector<HeaderCondition>> headers{};
  // The same for the claims of a valid token.
  std::vector<std::vector<HeaderCondition>> claims{};

  bool empty() const {
    return methods.empty() && paths.empty() && hosts.empty() && networks.empty() && headers.empty() && claims.empty();
  }
};

enum class RuleAction : uint8_t { kCharge, kAllow, kDeny };

struct DeclaredRule {
  // Empty for the rule that stands for the gate's own limiters.
  std::string name{};
  Conditions conditions{};
  RuleAction action = RuleAction::kCharge;
  // Empty unless the action is kCharge.
  std::vector<std::string> limiters{};
  KeyRecipe key{};
  // The key is hashed because it looks like a secret, and the file does not say.
  bool hashed_by_default = false;
  int64_t cost = 1;
  ReportTerms terms{};
  // "file:line", for warnings.
  std::string place{};
};

// Which header of the proxy's has the visitor's address.
struct AddressSource {
  enum class Syntax : uint8_t { kForwardedFor, kForwarded, kOneAddress };

  Syntax syntax = Syntax::kForwardedFor;
  std::string header = "X-Forwarded-For";
};

// Which tokens a gate believes.
struct DeclaredJwt {
  enum class Source : uint8_t { kUrl, kKeysFile, kSecretFile };

  Source source = Source::kUrl;
  // The URL, or what the file holds.
  std::string keys{};
  // Empty stands for the system's.
  std::string ca_file{};
  std::string issuer{};
  std::vector<std::string> audiences{};
  KeyPart from{};
  // All that the gate names, and those of them that its keys need.
  std::vector<std::string> claims{};
  std::vector<std::string> key_claims{};

  bool operator==(const DeclaredJwt&) const = default;
};

// Says where the visitor's method, path and host are. A visitor may have written whatever stands elsewhere.
enum class Proxy : uint8_t { kForwarded, kIngressNginx, kEnvoy };

struct DeclaredGate {
  std::string name;
  // The gate's own limiters, if it has any, are the first rule.
  std::vector<DeclaredRule> rules{};
  AddressSource address_source{};
  Proxy proxy = Proxy::kForwarded;
  AddressGrouping grouping{};
  int deny_status = 429;
  bool deny_in_json = false;
  rules::OnError on_error = rules::OnError::kApproximate;
  // Bounds a request's waiting for the store.
  int64_t deadline_ms = 1000;
  // Bounds its waiting for its turn. 0 if the gate does not pace.
  int64_t max_wait_ms = 0;
  // How long after a request its report may come.
  int64_t ticket_ms = 900'000;
  std::optional<DeclaredJwt> jwt{};
  // Empty if no claim names a plan.
  std::string plan_claim{};
  // Null without such a table.
  std::shared_ptr<const rules::Accounts> accounts{};
  // Where a request has the key that is looked up there.
  KeyPart account_key{};
  // Those that its settings name.
  std::vector<std::string> files{};

  bool identifies_callers() const { return jwt || accounts; }
};

}  // namespace hotkv
