#include "daemon/resp/reply_writer.h"

#include <gtest/gtest.h>

#include <limits>
#include <string>

namespace hotkv {
namespace {

void ExpectDecimal(int64_t value) {
  ByteBuffer out;
  ReplyWriter(out).Integer(value);
  EXPECT_EQ(out.view(), ":" + std::to_string(value) + "\r\n");
}

TEST(ReplyWriter, WritesNumbersOfEveryLengthAndSign) {
  for (int64_t value = -3000; value <= 3000; ++value) ExpectDecimal(value);
  for (int64_t power = 1; power < 1'000'000'000'000'000'000;) {
    power *= 10;
    for (const int64_t value : {power - 1, power, power + 1, (2 * power) - 1, 2 * power, power / 7}) {
      ExpectDecimal(value);
      ExpectDecimal(-value);
    }
  }
  ExpectDecimal(std::numeric_limits<int64_t>::max());
  ExpectDecimal(std::numeric_limits<int64_t>::min());
}

}  // namespace
}  // namespace hotkv
