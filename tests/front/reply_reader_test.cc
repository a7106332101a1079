#include "daemon/resp/reply_reader.h"

#include <gtest/gtest.h>

namespace hotkv {
namespace {

TEST(ReplyReader, WaitsForAWholeReply) {
  const std::string reply = "*5\r\n:-7\r\n$4\r\na\r\nb\r\n*2\r\n+OK\r\n$-1\r\n-ERR no\r\n*-1\r\n";
  for (size_t size = 0; size < reply.size(); ++size) EXPECT_EQ(MeasureReply(reply.substr(0, size)), 0) << size;
  ASSERT_EQ(MeasureReply(reply + ":1\r\n"), reply.size());
  const ReplyValue value = ReplyValue::Of(reply);
  EXPECT_EQ(value[0].number, -7);
  EXPECT_EQ(value[1].text, "a\r\nb");
  EXPECT_EQ(value[2][0].text, "OK");
  EXPECT_TRUE(value[3].is_error());
  EXPECT_EQ(value[9][9].type, ReplyValue::Type::kNull);
}

TEST(ReplyReader, RefusesWhatIsNoReply) {
  for (const char* input : {"HTTP/1.1 400 Bad Request\r\n", "$x\r\n", "*-2\r\n", ":1\n"}) {
    EXPECT_EQ(MeasureReply(input), std::nullopt) << input;
  }
}

TEST(ReplyReader, DeepNestingDoesNotExhaustTheStack) {
  std::string reply = "*2\r\n";
  for (int depth = 0; depth < 100'000; ++depth) reply += "*1\r\n";
  reply += ":1\r\n:2\r\n";
  ASSERT_EQ(MeasureReply(reply), reply.size());
  EXPECT_EQ(ReplyValue::Of(reply)[1].number, 2);
}

}  // namespace
}  // namespace hotkv
