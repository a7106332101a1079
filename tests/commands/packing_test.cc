#include <gtest/gtest.h>

#include "daemon/commands/front_messages.h"

namespace hotkv {
namespace {

// A message, and what a later version has made of it.
struct OldPart {
  std::string key;
};
struct OldMessage {
  std::vector<OldPart> parts;
  int64_t units = 0;
};
struct NewPart {
  std::string key;
  int64_t weight = 1;
};
struct NewMessage {
  std::vector<NewPart> parts;
  int64_t units = 0;
  std::string note = "none";
};
void Fields(auto& io, OldPart& of) { io(of.key); }
void Fields(auto& io, OldMessage& of) { io(of.parts, of.units); }
void Fields(auto& io, NewPart& of) { io(of.key, of.weight); }
void Fields(auto& io, NewMessage& of) { io(of.parts, of.units, of.note); }

TEST(Packing, AFieldThatTheSenderLacksKeepsItsDefault) {
  const auto read = Unpack<NewMessage>(Pack(OldMessage{{{"ann"}, {"bo"}}, -7})).value();
  ASSERT_EQ(read.parts.size(), 2);
  EXPECT_EQ(std::tie(read.parts[1].key, read.parts[1].weight, read.units, read.note), std::tuple("bo", 1, -7, "none"));
}

TEST(Packing, AFieldThatTheReaderLacksIsPassedOver) {
  const auto read = Unpack<OldMessage>(Pack(NewMessage{{{"ann", 2}, {"bo", 3}}, -7, "more"})).value();
  ASSERT_EQ(read.parts.size(), 2);
  EXPECT_EQ(std::tie(read.parts[1].key, read.units), std::tuple("bo", -7));
}

TEST(Packing, KeepsEmptyValuesApartFromMissingOnes) {
  using Limits = std::vector<std::optional<int64_t>>;
  const Limits limits = {std::nullopt, 0, std::nullopt, INT64_MIN};
  EXPECT_EQ(Unpack<Limits>(Pack(limits)), limits);
  EXPECT_FALSE(Unpack<UsageRequest>(Pack(UsageRequest())).value().hits);
  EXPECT_EQ(Unpack<UsageRequest>(Pack(UsageRequest{.hits = Charging::kAlways})).value().hits, Charging::kAlways);
  EXPECT_TRUE(Unpack<std::vector<LimiterRow>>(Pack(std::vector<LimiterRow>())).value().empty());
  EXPECT_EQ(Unpack<Probe>(Pack(Probe{.cost = 5, .limit = 0})).value().limit, 0);
  EXPECT_EQ(Unpack<uint64_t>(Pack(UINT64_MAX)), UINT64_MAX);
}

// Other versions read these bytes.
TEST(Packing, NumbersTheFieldsByTheirPlaces) {
  EXPECT_EQ(Pack(OldMessage{{{"k"}}, -1}), "\x0a\x07\x0a\x03\x0a\x01k\x10\x01");
}

TEST(Packing, RefusesWhatIsCutShortOrOfAnotherType) {
  const std::string whole = Pack(OldMessage{{{"ann"}}, 300});
  for (size_t size = 0; size < whole.size(); ++size) EXPECT_FALSE(Unpack<OldMessage>(whole.substr(0, size))) << size;
  EXPECT_FALSE(Unpack<int64_t>(whole));
  EXPECT_FALSE(Unpack<OldMessage>(Pack(7)));
}

}  // namespace
}  // namespace hotkv
