// No spelling of a path escapes its limit, and none gains an exemption.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cctype>

#include "tests/model/seeds.h"
#include "tests/rules/visits.h"

namespace hotkv::test {
namespace {

using Segments = std::vector<std::string>;

Segments RandomSegments(Random& random) {
  Segments segments(1 + random.Below(4));
  for (std::string& segment : segments) segment = random.Pick({"api", "v2", "login", "Token", "a.b", ".env", "x-y"});
  return segments;
}

std::string Joined(const Segments& segments) { return fmt::format("/{}", fmt::join(segments, "/")); }

// The path itself, or with a star for one segment or for its end.
std::string RandomPatternOf(Segments segments, Random& random) {
  if (random.OneIn(2)) return Joined(segments);
  const size_t starred = random.Below(segments.size());
  segments[starred] = "*";
  if (random.OneIn(2)) segments.resize(starred + 1);
  return Joined(segments);
}

// Writes a path in a way that some site reads as that path.
class Speller {
 public:
  explicit Speller(Random& random) : random_(random), rarity_(2 + random.Below(12)) {}

  std::string Spell(const Segments& segments) {
    for (const std::string& segment : segments) {
      while (Oddly()) AddDetour();
      AddSlash();
      AddText(segment);
      if (Oddly()) path_ += random_.Pick({";", ";jsessionid=1", ";a=b;c"});
    }
    if (Oddly()) AddDetour();
    if (random_.OneIn(4)) path_ += '/';
    return path_;
  }

  // It has something to decode, resolve, merge or drop.
  bool odd() const { return odd_; }

 private:
  bool Oddly() {
    const bool now = random_.OneIn(rarity_);
    odd_ = odd_ || now;
    return now;
  }
  void AddSlash() { path_ += !path_.empty() && Oddly() ? random_.Pick({"//", "///", "%2f", "%2F", "\\"}) : "/"; }
  void AddText(std::string_view text) {
    for (char c : text) {
      if (random_.OneIn(4 * rarity_)) c = static_cast<char>(std::isupper(c) != 0 ? std::tolower(c) : std::toupper(c));
      if (!random_.OneIn(3) || !Oddly()) {
        path_ += c;
      } else {
        path_ += random_.OneIn(2) ? fmt::format("%{:02x}", c) : fmt::format("%{:02X}", c);
      }
    }
  }
  void AddDetour() {
    if (random_.OneIn(2)) {
      path_ += "/public";
      AddSlash();
      AddText("..");
    } else {
      AddSlash();
      AddText(".");
    }
    if (Oddly()) path_ += ';';
  }

  Random& random_;
  size_t rarity_;
  std::string path_;
  bool odd_ = false;
};

struct Spelling {
  explicit Spelling(Random& random) : segments(RandomSegments(random)), pattern(RandomPatternOf(segments, random)) {
    Speller speller(random);
    path = speller.Spell(segments);
    odd = speller.odd();
    target = path + random.Pick({"", "", "?", "?next=/public/a", "?/../public/a", "?%2f;a//"});
  }

  Segments segments;
  std::string pattern;
  std::string path;
  std::string target;
  bool odd = false;
};

template <typename Check>
void ForManySpellings(Check check) {
  for (const uint64_t seed : Seeds(1500)) {
    Random random(seed);
    const Spelling spelling(random);
    SCOPED_TRACE(fmt::format("{} against {}; {}", spelling.target, spelling.pattern, HowToRepeat(seed)));
    check(spelling);
    if (testing::Test::HasFailure()) return;
  }
}

TEST(Spellings, NoneEscapesALimitOrADenial) {
  ForManySpellings([](const Spelling& spelling) {
    EXPECT_TRUE(Limits(spelling.pattern, spelling.target));
    EXPECT_TRUE(Matches({.paths = {spelling.pattern}}, RuleAction::kDeny, VisitTo(spelling.target)));
  });
}

TEST(Spellings, NoneGainsAnExemption) {
  ForManySpellings([](const Spelling& spelling) {
    const std::string canonical = Joined(spelling.segments);
    EXPECT_EQ(Exempts(canonical, spelling.target), spelling.path == canonical);
    EXPECT_EQ(Exempts("/*", spelling.target), !spelling.odd);
    EXPECT_FALSE(Exempts("/public/*", spelling.target));
  });
}

TEST(Spellings, AllHaveOneKey) {
  ForManySpellings([](const Spelling& spelling) {
    // Whether an encoded slash ends a segment's parameters is for the site to say.
    if (spelling.path.find(';') != std::string::npos &&
        spelling.path.find_first_of("%\\", spelling.path.find(';')) != std::string::npos) {
      return;
    }
    EXPECT_EQ(rules::NormalPath(spelling.path), rules::NormalPath(Joined(spelling.segments)));
  });
}

// Otherwise a matcher that takes every odd path for every path would pass the tests above.
TEST(Spellings, HardlyAnyMeetsTheLimitOfAnotherPath) {
  size_t strays = 0;
  size_t all = 0;
  ForManySpellings([&](const Spelling& spelling) {
    ++all;
    if (!Limits("/other", spelling.target)) return;
    ++strays;
    rules::PathForms forms;
    forms.Read(spelling.path);
    EXPECT_TRUE(forms.tangled());
  });
  EXPECT_LT(strays, all / 20);
}

TEST(Spellings, SitesThatNormaliseInAnotherOrderAreCoveredToo) {
  EXPECT_TRUE(Limits("/b", "/a//../b"));
  EXPECT_TRUE(Limits("/a/b", "/a//../b"));
  EXPECT_TRUE(Limits("/login", "/x/..;/login"));
  EXPECT_TRUE(Limits("/login", "/a%2fb/../login"));
  EXPECT_TRUE(Limits("/login", "/%256cogin"));
  EXPECT_TRUE(Limits("/login", "/login#a"));
  EXPECT_TRUE(Limits("/login", "/../../login"));
  EXPECT_TRUE(Limits("/login", "http://example.com/login"));
  EXPECT_TRUE(Limits("/api/*", "/api/../public"));
  EXPECT_TRUE(Limits("/Login/", "/login"));
  EXPECT_TRUE(Limits("/caf\xC3\xA9", "/caf%C3%A9"));
  EXPECT_TRUE(Limits("/caf%C3%A9", "/caf\xC3\xA9"));
  EXPECT_FALSE(Limits("/login", "/public?/../login"));
  EXPECT_FALSE(Limits("/login", "/logins"));
  EXPECT_FALSE(Limits("*/../*", "/login"));
  EXPECT_FALSE(Exempts("/healthz", "login://a/healthz"));
  EXPECT_FALSE(Exempts("*.css", "/login#.css"));
  EXPECT_FALSE(Exempts("*.css", "/login;.css"));
  EXPECT_FALSE(Exempts("*.css", "/login?.css"));
  EXPECT_TRUE(Exempts("/.well-known/*", "/.well-known/a..b"));
}

TEST(Spellings, APathWithTooManyFormsMeetsEveryLimit) {
  std::string path = "/%";
  for (int i = 0; i < 200; ++i) path += "25";
  EXPECT_TRUE(Limits("/login", path));
  EXPECT_FALSE(Exempts("/*", path));
}

}  // namespace
}  // namespace hotkv::test
