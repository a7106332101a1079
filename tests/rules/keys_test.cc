#include "daemon/rules/keys.h"

#include <gmock/gmock.h>

#include <set>

#include "daemon/rules/descriptors.h"
#include "daemon/rules/meant_key.h"
#include "tests/rules/visits.h"

namespace hotkv::test {
namespace {

using Source = KeyPart::Source;

constexpr const char* kDigestOfAbc = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

// Empty if a part is missing.
std::string KeyOf(const KeyRecipe& recipe, const HeaderList::Fields& fields, std::string_view target = "/") {
  const HeaderList headers(fields);
  rules::KeyRoom room;
  return std::string(rules::MakeKey(recipe, {}, VisitTo(target, headers), room));
}

TEST(Keys, ATokenIsOneKeyHoweverItsSchemeIsWritten) {
  const KeyRecipe bearer = {{{Source::kBearer}}};
  for (const char* value : {"Bearer abc", "bearer abc", "BEARER   abc", "Bearer\tabc"}) {
    EXPECT_EQ(KeyOf(bearer, {{"authorization", value}}), "abc") << value;
  }
  for (const char* value : {"Basic abc", "Bearer", "Bearerabc", ""}) {
    EXPECT_EQ(KeyOf(bearer, {{"Authorization", value}}), "") << value;
  }
  EXPECT_EQ(KeyOf(bearer, {{"Authorization", "Bearer a"}, {"Authorization", "Bearer b"}}), "");
  EXPECT_EQ(KeyOf({bearer.parts, /*hashed=*/true}, {{"Authorization", "Bearer abc"}}), kDigestOfAbc);
  EXPECT_EQ(KeyOf({bearer.parts, /*hashed=*/true}, {}), "");
}

TEST(Keys, ACookieOrAParameterIsDecodedAndTwoThatDifferAreNone) {
  const KeyRecipe cookie = {{{Source::kCookie, "id"}}};
  EXPECT_EQ(KeyOf(cookie, {{"Cookie", "sid=1; id=a=b; x"}}), "a=b");
  EXPECT_EQ(KeyOf(cookie, {{"Cookie", "x=1"}, {"Cookie", "id=\"%61\""}}), "a");
  EXPECT_EQ(KeyOf(cookie, {{"Cookie", "id=a; id=b; id=b"}}), "");
  EXPECT_EQ(KeyOf(cookie, {{"Cookie", "ID=a"}}), "");
  const KeyRecipe query = {{{Source::kQuery, "key"}}};
  EXPECT_EQ(KeyOf(query, {}, "/?monkey=1&k%65y=a+%62%#c"), "a b%");
  EXPECT_EQ(KeyOf(query, {}, "/?key=a&key=%61"), "a");
  EXPECT_EQ(KeyOf(query, {}, "/?key=a&key=b"), "");
  EXPECT_EQ(KeyOf(query, {}, "/key=a"), "");
}

TEST(Keys, AListIsJoined) {
  const KeyRecipe recipe = {
      {{Source::kText, "t"}, {Source::kAddress}, {Source::kMethod}, {Source::kHost}, {Source::kPath}}};
  EXPECT_EQ(KeyOf(recipe, {}, "/A/./%62//?c"), "t|203.0.113.7|GET|example.com|/a/b");
  EXPECT_EQ(KeyOf({{{Source::kAddress}, {Source::kBearer}}}, {}), "");
}

TEST(Keys, NoTwoListsGiveOneKey) {
  std::vector<std::string> values = {"a", "|", "\\"};
  for (size_t i = 0; values[i].size() < 3; ++i) {
    for (const char c : {'a', '|', '\\'}) values.push_back(values[i] + c);
  }
  const KeyRecipe recipe = {{{Source::kHeader, "A"}, {Source::kHeader, "B"}}};
  std::set<std::string> keys;
  for (const std::string& a : values) {
    for (const std::string& b : values) keys.insert(KeyOf(recipe, {{"A", a}, {"B", b}}));
  }
  EXPECT_EQ(keys.size(), 39 * 39);
}

TEST(Keys, ADescriptorsLongKeyIsHashed) {
  rules::DescriptorNode domain;
  domain.AddChild("user", "", /*shared=*/false)->limit.emplace();
  for (const size_t bytes : {size_t{128}, size_t{129}}) {
    const std::string value(bytes, 'a');
    std::string key;
    rules::KeyRoom room;
    const rules::DescriptorMatch match = domain.Match(std::array{rules::DescriptorEntry{"user", value}}, key);
    ASSERT_NE(match.limit, nullptr);
    rules::JoinKey(match.values, kPlainKeyBytes, key);
    EXPECT_EQ(key, bytes == 128 ? std::string_view(value) : rules::DigestKey(value, room));
  }
}

TEST(Keys, AddressesAreGroupedByPrefix) {
  const auto key_of = [](std::string_view address, AddressGrouping grouping) {
    rules::KeyRoom room;
    return std::string(rules::AddressKey(IpAddress::Parse(address).value(), grouping, room));
  };
  EXPECT_EQ(key_of("203.0.113.77", {27, 64}), "203.0.113.64/27");
  EXPECT_EQ(key_of("64:ff9b::203.0.113.77", {24, 64}), "203.0.113.0/24");
  EXPECT_EQ(key_of("2001:db8:1:2ff::1", {32, 56}), "2001:db8:1:200::/56");
  EXPECT_EQ(key_of("2001:DB8:0::1", {32, 128}), "2001:db8::1");
}

// "right" if the gate charges the key as it is.
std::string Meant(const KeyRecipe& recipe, std::string_view typed, std::string_view limiter = "v") {
  const std::vector<DeclaredGate> gates = {{.name = "g", .rules = {{.limiters = {"v"}, .key = recipe}}}};
  const std::optional<rules::MeantKey> meant = rules::FindMeantKey(gates, limiter, typed);
  return !meant ? "right" : meant->key.empty() ? meant->advice : meant->key;
}

TEST(MeantKey, IsTheOneThatAGateWouldWrite) {
  for (const char* typed : {"2001:db8:5:5::1", "[2001:db8:5:5::1]", "2001:DB8:5:5::/64", "2001:db8:5:5::/80"}) {
    EXPECT_EQ(Meant({}, typed), "2001:db8:5:5::/64") << typed;
  }
  for (const char* typed : {"192.0.2.1/32", "::ffff:192.0.2.1"}) EXPECT_EQ(Meant({}, typed), "192.0.2.1") << typed;
  for (const char* typed : {"192.0.2.1", "2001:db8:5:5::/64", "alice"}) EXPECT_EQ(Meant({}, typed), "right") << typed;
  EXPECT_THAT(Meant({}, "192.0.2.0/24"), testing::HasSubstr(R"([[gate.rule]] with from = "192.0.2.0/24")"));
  EXPECT_EQ(Meant({}, "192.0.2.0/24", "other"), "right");
  EXPECT_EQ(Meant({{{Source::kHeader, "X-Key"}}}, "2001:db8::1"), "right");

  const KeyRecipe hashed = {{{Source::kBearer}}, /*hashed=*/true};
  EXPECT_EQ(Meant(hashed, "abc"), kDigestOfAbc);
  EXPECT_EQ(Meant(hashed, "Bearer abc"), kDigestOfAbc);
  EXPECT_EQ(Meant(hashed, kDigestOfAbc), "right");
  EXPECT_EQ(Meant(hashed, "192.0.2.1"), "right");
}

}  // namespace
}  // namespace hotkv::test
