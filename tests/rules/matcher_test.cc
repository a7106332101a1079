#include <fmt/format.h>
#include <fnmatch.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/model/seeds.h"
#include "tests/rules/visits.h"

namespace hotkv::test {
namespace {

using enum RuleAction;

rules::Visit VisitFrom(std::string_view address) {
  rules::Visit visit = VisitTo("/");
  visit.address = IpAddress::Parse(address).value();
  return visit;
}

TEST(Matcher, ARuleForGetCoversHead) {
  const auto matches = [](const std::string& pattern, RuleAction action, std::string_view method) {
    rules::Visit visit = VisitTo("/");
    visit.method = method;
    return Matches({.methods = {pattern}}, action, visit);
  };
  EXPECT_TRUE(matches("GET", kCharge, "HEAD"));
  EXPECT_TRUE(matches("GET", kAllow, "HEAD"));
  EXPECT_FALSE(matches("HEAD", kCharge, "GET"));
  EXPECT_TRUE(matches("P*", kCharge, "PATCH"));
  EXPECT_TRUE(matches("POST", kCharge, "post"));
  EXPECT_FALSE(matches("OPTIONS", kAllow, "options"));
}

TEST(Matcher, AHostIsMatchedWithoutItsPort) {
  const auto matches = [](const std::string& pattern, std::string_view host) {
    rules::Visit visit = VisitTo("/");
    visit.host = host;
    return Matches({.hosts = {pattern}}, kCharge, visit);
  };
  EXPECT_TRUE(matches("example.com", "Example.COM.:8443"));
  EXPECT_TRUE(matches("*.example.com", "a.b.example.com"));
  EXPECT_TRUE(matches("[::1]", "[::1]:80"));
  EXPECT_FALSE(matches("*.example.com", "example.com"));
  EXPECT_FALSE(matches("*.example.com", "other.test:1.example.com"));
}

TEST(Matcher, ARepeatedHeaderCountsAgainstTheVisitor) {
  const Conditions conditions = {.headers = {{{"X-Tier", {"gold", "silver*"}}, {"X-App", {"*"}}}}};
  const HeaderList both({{"x-tier", "silver 2"}, {"X-App", "a"}});
  const HeaderList one(HeaderList::Fields{{"X-Tier", "gold"}});
  const HeaderList repeated({{"X-Tier", "gold"}, {"X-Tier", "none"}, {"X-App", "a"}});
  EXPECT_TRUE(Matches(conditions, kAllow, VisitTo("/", both)));
  EXPECT_FALSE(Matches(conditions, kCharge, VisitTo("/", one)));
  EXPECT_FALSE(Matches(conditions, kAllow, VisitTo("/", one)));
  EXPECT_TRUE(Matches(conditions, kCharge, VisitTo("/", repeated)));
  EXPECT_FALSE(Matches(conditions, kAllow, VisitTo("/", repeated)));
}

TEST(Matcher, NetworksKeepToTheirFamily) {
  const auto matches = [](std::string_view network, std::string_view address) {
    return Matches({.networks = {IpNetwork::Parse(network).value()}}, kAllow, VisitFrom(address));
  };
  EXPECT_TRUE(matches("10.1.2.3/8", "::ffff:10.255.0.1"));
  EXPECT_TRUE(matches("10.0.0.0/8", "64:ff9b::10.0.0.1"));
  EXPECT_TRUE(matches("::/0", "2001:db8::1"));
  EXPECT_FALSE(matches("::/0", "10.0.0.1"));
  EXPECT_FALSE(matches("0.0.0.0/0", "2001:db8::1"));
}

TEST(Matcher, AnAddressInDoubtEarnsNoExemption) {
  const Conditions conditions = {.networks = {IpNetwork::Parse("10.0.0.0/8").value()}};
  rules::Visit visit = VisitFrom("10.0.0.1");
  visit.address_in_doubt = true;
  EXPECT_FALSE(Matches(conditions, kAllow, visit));
  EXPECT_TRUE(Matches(conditions, kCharge, visit));
}

TEST(Matcher, WhatTheProxyDidNotSendMattersOnlyIfAllElseMatches) {
  rules::Matcher matcher(std::vector<DeclaredRule>{{.conditions = {.methods = {"POST"}, .paths = {"/login"}}},
                                                   {.conditions = {.methods = {"GET"}, .paths = {"/search"}}}});
  const auto matches = matcher.Find(VisitTo(""));
  ASSERT_EQ(matches.size(), 1);
  EXPECT_EQ(matches[0].rule, 1);
  EXPECT_EQ(matches[0].fault, rules::Fault::kNoPath);
}

// From so few choices that prefixes and networks often lie within each other.
std::string RandomPath(Random& random, std::initializer_list<const char*> pieces) {
  std::string path = "/";
  for (size_t count = random.Below(5); count > 0; --count) path += random.Pick(pieces);
  return path;
}

std::string RandomAddress(Random& random) {
  return fmt::format(fmt::runtime(random.OneIn(2) ? "10.0.{}.{}" : "2001:db8::{}:{}"), random.Below(4),
                     random.Below(8));
}

DeclaredRule RandomRule(Random& random) {
  DeclaredRule rule = {.action = random.Pick({kCharge, kAllow, kDeny})};
  for (size_t count = random.Below(3); count > 0; --count) {
    rule.conditions.paths.push_back(RandomPath(random, {"a", "b", "a/b", "*"}));
  }
  for (size_t count = random.Below(4); count > 0; --count) {
    rule.conditions.networks.push_back(
        {*IpAddress::Parse(RandomAddress(random)), static_cast<int>(random.Between(108, 128))});
  }
  return rule;
}

bool MatchesByPlainSearch(const Conditions& conditions, const std::string& path, const IpAddress& address) {
  const auto has_path = [&](const std::string& pattern) { return fnmatch(pattern.c_str(), path.c_str(), 0) == 0; };
  const auto has_address = [&](const IpNetwork& network) { return network.Contains(address); };
  return (conditions.paths.empty() || std::ranges::any_of(conditions.paths, has_path)) &&
         (conditions.networks.empty() || std::ranges::any_of(conditions.networks, has_address));
}

TEST(Matcher, TheIndexesFindWhatAPlainSearchFinds) {
  for (const uint64_t seed : Seeds(40)) {
    Random random(seed);
    std::vector<DeclaredRule> declared(30);
    for (DeclaredRule& rule : declared) rule = RandomRule(random);
    rules::Matcher matcher(declared);
    for (int i = 0; i < 50; ++i) {
      const std::string path = RandomPath(random, {"a", "b", "a/b"});
      rules::Visit visit = VisitFrom(RandomAddress(random));
      visit.target = path;
      std::vector<size_t> expected;
      for (size_t place = 0; place < declared.size(); ++place) {
        if (MatchesByPlainSearch(declared[place].conditions, path, visit.address)) expected.push_back(place);
      }
      std::vector<size_t> found;
      for (const rules::Matcher::Match& match : matcher.Find(visit)) found.push_back(match.rule);
      ASSERT_EQ(found, expected) << path << "; " << HowToRepeat(seed);
    }
  }
}

}  // namespace
}  // namespace hotkv::test
