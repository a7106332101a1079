#include "limiter/numbers.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "limiter/rate.h"
#include "limiter/text.h"

namespace hotkv {
namespace {

TEST(ParseInteger, ReadsWhatRedisReads) {
  EXPECT_EQ(ParseInteger("0"), 0);
  EXPECT_EQ(ParseInteger("-12"), -12);
  EXPECT_EQ(ParseInteger("9223372036854775807"), kMaxInteger);
  EXPECT_EQ(ParseInteger("-9223372036854775808"), -kMaxInteger - 1);
  for (const char* text : {"", "-", "+1", " 1", "1 ", "01", "-0", "-01", "1.0", "1e3", "0x1", "9223372036854775808"}) {
    EXPECT_EQ(ParseInteger(text), std::nullopt) << text;
  }
}

TEST(Rate, IsAnExactDecimalOfNinePlacesWithinItsRange) {
  const std::initializer_list<std::pair<std::string, std::string>> cases = {
      {"25", "25"},
      {"0.1", "0.1"},
      {"100.500", "100.5"},
      {".5", "0.5"},
      {"5.", "5"},
      {"1e-05", "0.00001"},
      {"1.5E+3", "1500"},
      {"0.3333333333333333", "0.333333333"},
      {"0.0000000014999", "0.000000001"},
      {"0.0000000015", "0.000000002"},
      {"0.9999999995", "1"},
      {"999999999999.999999999", "999999999999.999999999"},
      {"1e-10", "0.000000001"},
      {"1e-99999999999999999999", "0.000000001"},
      {"1000000000000.000000001", "1000000000000"},
      {"1e99999999999999999999", "1000000000000"},
      {std::string(400, '9'), "1000000000000"},
      {"0." + std::string(400, '0') + "7e401", "7"},
      {"7" + std::string(400, '0') + "e-400", "7"},
  };
  for (const auto& [written, held] : cases) {
    const std::optional<Rate> rate = Rate::Parse(written);
    ASSERT_TRUE(rate.has_value()) << written;
    EXPECT_EQ(rate->ToString(), held) << written;
    EXPECT_EQ(Rate::Parse(held), rate) << written;
  }
}

TEST(Rate, RefusesWhatIsNotAFiniteNumberAboveZero) {
  for (const char* text : {"",   "0",  "0.000", "0e99999999999", "-1",    "-1e-20", "nan", "inf", "infinity", ".",
                           "e5", "1e", "1e+",   "1e1.5",         "1.2.3", " 1",     "1 ",  "1,5", "0x10",     "++1"}) {
    EXPECT_FALSE(Rate::Parse(text).has_value()) << text;
  }
}

TEST(Quoted, EscapesWhatCouldMislead) {
  EXPECT_EQ(Quoted("it's\r\n\\"), R"('it\'s\r\n\\')");
  EXPECT_EQ(Quoted(std::string("\xff\000ax1", 5)), R"('\xff\x00\x61x1')");
  EXPECT_EQ(Quoted(std::string(129, 'k')), "'" + std::string(128, 'k') + "...'");
}

}  // namespace
}  // namespace hotkv
