// The keys that someone may have meant by what they typed.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/http/lookup/limiter_walk.h"

namespace hotkv::http {

struct Spelling {
  std::string key;
  // How it differs from what was typed, as a sentence. Empty if it does not, or only by blanks and letter case.
  std::string_view difference{};
};

// The other ways in which a typed key may be written where it is counted. The first is the key without its blanks.
std::vector<Spelling> SpellingsOf(std::string_view typed, const Site::Gates& gates);

// Finds the recorded keys that are one of those spellings, apart from letter case and the blanks around them. In a
// cluster it sees only the spellings themselves, and the keys that were denied lately.
class SimilarKeys {
 public:
  SimilarKeys(std::string_view typed, const Exchange& exchange);

  // A step of WalkLimiters.
  Progress Search(Limiter& limiter, uint64_t hash);

  // Each key with its difference. It has a few at most, and never the typed one.
  const std::map<std::string, std::string_view>& found() const { return found_; }

 private:
  void Consider(Limiter& limiter, std::string_view key);

  std::string_view typed_;
  std::vector<Spelling> spellings_;
  const Exchange& exchange_;
  std::map<std::string, std::string_view> found_;
};

}  // namespace hotkv::http
