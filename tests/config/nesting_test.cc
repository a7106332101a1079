#include "tests/config/config_fixture.h"

namespace hotkv::test {
namespace {

std::string Times(int count, const std::string& part) {
  std::string text;
  for (int i = 0; i < count; ++i) text += part;
  return text;
}

TEST_F(ConfigFile, EveryKindOfDeepNestingIsRefused) {
  constexpr int kMany = 200'000;
  const std::string key = Times(kMany, "a.") + "a";
  for (const std::string& text :
       {key + " = 1", "[" + key + "]", "[[" + key + "]]", "x = {" + key + " = 1}",
        Times(kMany, "\"a,]\" . '#'.") + "a = 1", "x = " + Times(kMany, "["), "x = " + Times(kMany, "[[], "),
        "x = " + Times(kMany, "{b = 1, a = "), "x = " + Times(3, "{a.a.a.a.a.a = ") + "1}}}",
        // None of these strings hides the key after it.
        R"(x = {s = "\"\\", )" + key + " = 1}", R"(x = {s = '\', )" + key + " = 1}", R"(x = {s = "", )" + key + " = 1}",
        R"(x = {s = """a\""""", )" + key + " = 1}", "x = {s = '''a'''', " + key + " = 1}",
        R"(x = {s = """""", )" + key + " = 1}"}) {
    EXPECT_THAT(ErrorOf("# it's\n" + text), testing::StartsWith("c.toml:2: nested too deeply")) << text.substr(0, 40);
  }
  // Nor does the library end a comment before the line feed.
  for (const std::string line_end : {"\r", "\v", "\f", "\xC2\x85", "\xE2\x80\xA8"}) {
    EXPECT_THAT(ErrorOf(fmt::format("#{}{} = 1", line_end, key)), testing::Not(testing::HasSubstr("unknown setting")));
  }
}

TEST_F(ConfigFile, SixteenLevelsPassAndTextIsNoNesting) {
  EXPECT_THAT(ErrorOf(Times(16, "a.") + "a = 1"), testing::HasSubstr("unknown setting 'a'"));
  EXPECT_THAT(ErrorOf(Times(17, "a.") + "a = 1"), testing::HasSubstr("may nest 16 levels"));
  const std::string marks = Times(50, ".[{");
  for (const std::string quote : {"'", "\"", "'''", R"(""")"}) {
    const std::string text = fmt::format("# {0}\n{1}password = {2}{0}{2}", marks, kUserTable, quote);
    EXPECT_EQ(Load(text).value().users.at(0).password, marks);
  }
  std::string limiters;
  for (int i = 0; i < 50; ++i) {
    limiters += "{name = '" + std::to_string(i) + "', limit = 1, window = '1s', algo = 'token', refill = 0.5},";
  }
  EXPECT_EQ(Load("limiter = [" + limiters + "]").value().limiters.size(), 50);
}

}  // namespace
}  // namespace hotkv::test
