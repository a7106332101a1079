// The RATELIMIT.* commands, and the numbers and rates in them.
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <string>

#include "tests/fuzz/script.h"
#include "tests/fuzz/target.h"

namespace hotkv::fuzz {
namespace {

// The C library is the second opinion, on the plain decimal notation that both read.
void CompareRate(const std::string& word) {
  char* end = nullptr;
  errno = 0;
  const long double number = std::strtold(word.c_str(), &end);
  const bool plain = word.find_first_not_of("0123456789.eE+-") == std::string::npos && *end == '\0';
  const bool positive = !std::signbit(number) && (number > 0 || errno == ERANGE);
  const std::optional<Rate> rate = Rate::Parse(word);
  Require(rate.has_value() == (plain && positive), "a rate is a decimal number above 0", word);
  if (!rate) return;
  const long double nanos = std::clamp(number * 1e9L, 1.0L, 1e21L);
  Require(std::abs(static_cast<long double>(rate->nanos()) - nanos) <= 0.5L + (nanos * 1e-15L),
          "a rate is rounded to nine places", word);
  Require(Rate::Parse(rate->ToString()) == rate, "a rate can be read as it is shown", word);
}

void CompareInteger(const std::string& word) {
  const int64_t number = std::strtoll(word.c_str(), nullptr, 10);
  const std::optional<int64_t> expected = std::to_string(number) == word ? std::optional(number) : std::nullopt;
  Require(ParseInteger(word) == expected, "an integer has one spelling", word);
}

}  // namespace

void TryInput(std::string_view input) {
  for (std::string_view rest = input; !rest.empty();) {
    const std::string word(rest.substr(0, rest.find_first_of(" \n")));
    rest.remove_prefix(std::min(rest.size(), word.size() + 1));
    CompareRate(word);
    CompareInteger(word);
  }
  Script script;
  script.Play(input);
  script.Restart();
}

}  // namespace hotkv::fuzz
