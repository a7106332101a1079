#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/rules/declared_gate.h"
#include "daemon/rules/visit.h"
#include "daemon/tokens/key_set.h"

namespace hotkv::tokens {

inline constexpr size_t kMaxTokenBytes = size_t{16} << 10;

// A JSON Web Token, as far as a gate needs it. Apart from its times, all about it is settled once.
class Token final : public rules::Headers {
 public:
  // It may take a millisecond. There are no keys if `keys` is null.
  Token(std::string_view text, const DeclaredJwt& jwt, const KeySet* keys);

  // Without regard to the time.
  Verdict verdict() const { return verdict_; }
  Verdict VerdictAt(int64_t wall_us) const;
  // Of one of the claims that the gate names, in the letter case given. A list has several values.
  rules::HeaderValues Find(std::string_view name) const override;
  size_t memory_bytes() const;

 private:
  Verdict Read(std::string_view text, const DeclaredJwt& jwt, const KeySet* keys);

  std::vector<std::pair<std::string, std::string>> claims_;
  // In Unix seconds.
  double not_before_ = 0;
  double expiry_ = 0;
  Verdict verdict_;
};

}  // namespace hotkv::tokens
