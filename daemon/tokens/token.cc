#include "daemon/tokens/token.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

namespace hotkv::tokens {
namespace {

constexpr double kLeewaySeconds = 60;

// The values of some claims of a JSON object. It follows the parser's events, since a document would round numbers.
class ClaimReader final : public nlohmann::json::json_sax_t {
 public:
  // Points in a name may lead into nested objects.
  explicit ClaimReader(const std::vector<std::string>& names) {
    for (const std::string& name : names) claims_[name];
  }

  // False unless it is an object in base64url.
  bool Read(std::string_view encoded) {
    const std::optional<std::string> text = DecodeBase64Url(encoded);
    return text && nlohmann::json::sax_parse(*text, this);
  }
  const std::vector<std::string>& Values(const std::string& name) const { return claims_.at(name).values; }
  std::string_view Only(const std::string& name) const {
    return Values(name).size() == 1 ? Values(name).front() : std::string_view();
  }

  // NOLINTBEGIN(readability-identifier-naming): the parser names these.
  bool null() override { return !objects_.empty(); }
  bool boolean(bool value) override { return Take(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Take(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return Take(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return Take(text); }
  bool string(std::string& text) override { return Take(text); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(size_t /*size*/) override {
    ++open_lists_;
    return !objects_.empty();
  }
  bool end_array() override {
    --open_lists_;
    return true;
  }
  bool start_object(size_t /*size*/) override {
    if (!objects_.empty()) path_ += '.';
    objects_.push_back(path_.size());
    current_ = nullptr;
    return true;
  }
  bool end_object() override {
    path_.resize(objects_.back() - (objects_.size() > 1 ? 1 : 0));
    objects_.pop_back();
    current_ = nullptr;
    return true;
  }
  // Of two claims with the same path, the one that is nested less counts, and then the later one. But each object
  // of a list adds its value.
  bool key(std::string& name) override {
    path_.replace(objects_.back(), std::string::npos, name);
    const auto found = claims_.find(path_);
    current_ = found != claims_.end() && objects_.size() <= found->second.depth ? &found->second : nullptr;
    if (current_ != nullptr && (open_lists_ == 0 || objects_.size() < current_->depth))
      *current_ = {.depth = objects_.size()};
    return true;
  }
  bool parse_error(size_t /*at*/, const std::string& /*word*/, const nlohmann::json::exception& /*error*/) override {
    return false;
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  struct Claim {
    size_t depth = SIZE_MAX;
    std::vector<std::string> values{};
  };

  bool Take(const std::string& value) {
    if (current_ != nullptr) current_->values.push_back(value);
    return !objects_.empty();
  }

  std::map<std::string, Claim> claims_;
  std::string path_;
  // Where the names of each open object begin in the path.
  std::vector<size_t> objects_;
  size_t open_lists_ = 0;
  Claim* current_ = nullptr;
};

bool ReadSeconds(std::string_view text, double& seconds) {
  return absl::SimpleAtod({text.data(), text.size()}, &seconds) && std::isfinite(seconds);
}

}  // namespace

Token::Token(std::string_view text, const DeclaredJwt& jwt, const KeySet* keys) : verdict_(Read(text, jwt, keys)) {}

Verdict Token::Read(std::string_view text, const DeclaredJwt& jwt, const KeySet* keys) {
  if (text.size() > kMaxTokenBytes || std::ranges::count(text, '.') != 2) return Verdict::kMalformed;
  const std::string_view message = text.substr(0, text.rfind('.'));
  const std::optional<std::string> signature = DecodeBase64Url(text.substr(message.size() + 1));
  ClaimReader header({"alg", "kid", "crit"});
  // `crit` lists extensions that a reader has to know.
  if (!signature || !header.Read(text.substr(0, text.find('.'))) || !header.Values("crit").empty())
    return Verdict::kMalformed;
  if (keys == nullptr) return Verdict::kNoKeys;
  const Verdict signing = keys->Verify(header.Only("alg"), header.Only("kid"), message, *signature);
  if (signing != Verdict::kValid) return signing;

  std::vector<std::string> names = jwt.claims;
  names.insert(names.end(), {"iss", "aud", "exp", "nbf"});
  ClaimReader body(names);
  if (!body.Read(message.substr(text.find('.') + 1))) return Verdict::kMalformed;
  if (body.Only("iss") != jwt.issuer) return Verdict::kWrongIssuer;
  if (std::ranges::find_first_of(jwt.audiences, body.Values("aud")) == jwt.audiences.end())
    return Verdict::kWrongAudience;
  if (!ReadSeconds(body.Only("exp"), expiry_)) return Verdict::kNoExpiry;
  if (!body.Values("nbf").empty() && !ReadSeconds(body.Only("nbf"), not_before_)) return Verdict::kMalformed;
  for (const std::string& name : jwt.claims) {
    for (const std::string& value : body.Values(name)) claims_.emplace_back(name, value);
  }
  const auto is_lacking = [&body](const std::string& name) { return body.Only(name).empty(); };
  return std::ranges::any_of(jwt.key_claims, is_lacking) ? Verdict::kNoClaim : Verdict::kValid;
}

Verdict Token::VerdictAt(int64_t wall_us) const {
  if (verdict_ > Verdict::kNoClaim) return verdict_;
  const double seconds = static_cast<double>(wall_us) / 1e6;
  if (seconds < not_before_ - kLeewaySeconds) return Verdict::kNotYetValid;
  return seconds < expiry_ + kLeewaySeconds ? verdict_ : Verdict::kExpired;
}

rules::HeaderValues Token::Find(std::string_view name) const {
  rules::HeaderValues values;
  for (const auto& [claim, value] : claims_) {
    if (claim == name) values.push_back(value);
  }
  return values;
}

size_t Token::memory_bytes() const {
  size_t bytes = sizeof *this;
  for (const auto& claim : claims_) bytes += sizeof claim + claim.first.size() + claim.second.size();
  return bytes;
}

}  // namespace hotkv::tokens
