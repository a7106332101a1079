#include "limiter/saving/codec.h"

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "limiter/requests/account.h"
#include "limiter/saving/applier.h"
#include "tests/limiter/rig.h"

namespace hotkv {
namespace {

std::string Hex(std::string_view bytes) { return absl::BytesToHexString({bytes.data(), bytes.size()}); }

// Every truncation, and every byte with each of its bits flipped, cleared and set.
std::vector<std::string> Mutations(std::string_view bytes) {
  std::vector<std::string> mutations;
  for (size_t at = 0; at < bytes.size(); ++at) {
    mutations.emplace_back(bytes.substr(0, at));
    for (int bit = 0; bit < 8; ++bit) mutations.emplace_back(bytes)[at] = static_cast<char>(bytes[at] ^ (1 << bit));
    for (const char byte : {'\x00', '\xFF'}) mutations.emplace_back(bytes)[at] = byte;
  }
  return mutations;
}

template <typename Value>
void ExpectStrictRoundTrip(const Value& value, std::optional<Value> (*decode)(std::string_view)) {
  const std::string bytes = Encode(value);
  EXPECT_EQ(decode(bytes), value);
  EXPECT_FALSE(decode(bytes + '\0').has_value());
  for (const std::string& mutation : Mutations(bytes)) {
    if (const std::optional<Value> decoded = decode(mutation)) {
      EXPECT_EQ(mutation.size(), bytes.size()) << "a truncation was accepted";
      EXPECT_EQ(Hex(Encode(*decoded)), Hex(mutation));
    }
  }
}

// Whatever state the key "k" is in, replies keep to their ranges and a reset clears it.
void ExpectUsable(Rig& rig) {
  const auto expect_in_range = [](const LongDecision& decision) {
    EXPECT_GE(decision.current, 0);
    EXPECT_EQ(decision.remaining, std::max<int64_t>(0, decision.limit - decision.current));
    EXPECT_GE(decision.reset_ms, decision.next_ms);
    EXPECT_EQ(decision.next_ms > 0, decision.current > 0);
  };
  expect_in_range(rig.Peek("k"));
  rig.Check("k");
  rig.Override("k", 3);
  expect_in_range(rig.Adjust("k", kMaxInteger));
  rig.At(kMinute).Override("k", std::nullopt);
  expect_in_range(rig.Adjust("k", -5));
  rig.Sweep();
  rig.Reset("k");
  EXPECT_EQ(rig.Peek("k").current, 0);
}

bool Replay(std::string_view segment, Limiter& limiter) {
  return Applier::Replay(segment, {.find = [&limiter](LimiterId /*id*/) { return &limiter; }});
}

TEST(Codec, ACompactJournalLeavesOutSharedPrefixesAndRaisesMarks) {
  const Definition definition = {.name = "api", .policy = Bucket(100, kMinute)};
  ChangeLog changes(ChangeLog::Style::kCompact);
  const Operation operation = {{}, changes};
  MemoryBudget budget;
  Limiter source(1, definition, 0, budget);
  for (const char* key : {"ab1", "ab1", "ab2", "ab1", "a", "", "ab2"}) {
    ASSERT_TRUE(Account(source, source.Hash(key), operation).Check(2).value.allowed);
  }
  const std::string two_units = "0700008d49fd1a07";
  EXPECT_EQ(Hex(changes.segment()), "040e616231" + two_units + "000302fe02" + "00020632" + two_units + "0631fe02" +
                                        "000102" + two_units + "000002" + two_units + "0e616232fe02");
  Limiter copy(1, definition, 0, budget);
  ASSERT_TRUE(Replay(changes.segment(), copy));
  for (const auto& [key, used] : {std::pair("ab1", 6), {"ab2", 4}, {"a", 2}, {"", 2}}) {
    EXPECT_EQ(Account(copy, copy.Hash(key), operation).Peek().current, used) << key;
  }
  // A prefix longer than the key before it, a mark that is not there, and a raise of nothing.
  using namespace std::string_view_literals;
  for (const std::string_view bad : {"\x04\x00\x01\x02\x00"sv, "\x04\x06z\xFE\x01"sv,
                                     "\x04\x06"
                                     "a\xFE\x00"sv}) {
    EXPECT_FALSE(Replay(bad, copy)) << Hex(bad);
  }
}

TEST(Codec, RecordsComeBackAndDamageIsRefusedOrReadAsWritten) {
  const Anchor anchor = {.time_us = kTestStart.steady_us, .femtos = kMaxFemtos};
  for (const Policy& policy : {Sliding(kMaxInteger, kMaxWindowMs), AsShadow(WithMaxKeys(Bucket(1, 1, "1e12"), 9)),
                               Fixed(7, CalendarUnit::kMonth, "Asia/Tokyo")}) {
    ExpectStrictRoundTrip(Definition{std::string("a\0b", 3), policy, anchor, -5, Owner::kConfig}, DecodeDefinition);
    ExpectStrictRoundTrip(Definition{.policy = policy, .owner = Owner::kApp}, DecodeDefinition);
    // Later fields are optional, so this one may be cut between them.
    const Definition idle = {.policy = policy, .owner = Owner::kApp, .idleness = {7, 9}};
    EXPECT_EQ(DecodeDefinition(Encode(idle)), idle);
  }
  ExpectStrictRoundTrip(Tally{{1, kMaxInteger, 0, 300}, {9, {-kHour, kDay}}}, DecodeTally);
  ExpectStrictRoundTrip(OverrideRecord{kMaxInteger, anchor}, DecodeOverride);
}

TEST(Codec, AVarintHasOneForm) {
  for (const uint64_t value : {uint64_t{0}, uint64_t{127}, uint64_t{128}, uint64_t{1} << 63, kLastHash}) {
    ByteBuffer out;
    out.AppendVarint(value);
    ByteReader in(out.view());
    EXPECT_EQ(in.Varint(), value);
    EXPECT_TRUE(in.finished());
  }
  for (const std::string& bytes : std::vector<std::string>{
           "", "\x80", {'\x80', '\0'}, std::string(9, '\xff') + '\x02', std::string(10, '\x80') + '\x01'}) {
    ByteReader in(bytes);
    EXPECT_EQ(in.Varint(), 0) << Hex(bytes);
    EXPECT_FALSE(in.ok()) << Hex(bytes);
  }
}

// These are the samples of docs/internals/store-format.md. A change to any of them needs a new format number.
TEST(Codec, StoredBytesAreAsDocumented) {
  EXPECT_EQ(Hex(Encode(Definition{.name = "api", .policy = Sliding(100, 60'000)})),
            "036170690064e0d40300000000000400000000");
  EXPECT_EQ(Hex(Encode(Tally{{300, 2, 0, 0}, {1, {1000, 2000}}})), "ac0202000001d00fa01f");
  EXPECT_EQ(Hex(Encode(OverrideRecord{5, {1000, 7}})), "05e8070007");

  Rig rig(Sliding(100, 60'000), {.steady_us = 1'000'000, .wall_us = 1'000'000});
  const auto page = [&rig] {
    ByteBuffer out;
    rig.limiter().EncodePage(0, out);
    return Hex(out.view());
  };
  rig.Check("k", 3);
  EXPECT_EQ(page(), "016b21e80303");
  rig.At(5).Check("k", 4);
  EXPECT_EQ(page(), "016bffed070503030504");
  rig.Reset("k");
  EXPECT_EQ(Hex(rig.changes().segment()), "04a11f076b0300b51f076b0402066b00");
  // XXH3's published value for no bytes and no seed.
  EXPECT_EQ(HashKey("", 0).hash, 0x2D06800538D394C2U);
}

class StoredKeys : public testing::TestWithParam<Policy> {
 protected:
  StoredKeys() {
    for (const int64_t at_ms : {0, 0, 1, 200, 900}) source_.At(at_ms).Check("k", at_ms + 1);
    source_.Adjust("k", -2, 800);
    source_.Check("k");
    source_.Check("gone");
    source_.Reset("gone");
    source_.Adjust("", kMaxInteger);
    source_.limiter().EncodePage(0, page_);
  }

  void ExpectSameAsSource(Rig& copy) {
    EXPECT_EQ(copy.key_count(), 2);
    for (const int64_t at_ms : {900, 1000, 1001, 1200, 1900}) {
      for (const char* key : {"k", ""}) EXPECT_EQ(copy.At(at_ms).Peek(key), source_.At(at_ms).Peek(key)) << at_ms;
    }
  }

  Rig source_{GetParam()};
  ByteBuffer page_;
};

INSTANTIATE_TEST_SUITE_P(Each, StoredKeys, testing::Values(Sliding(2000, 1000), Bucket(2000, 7000), Fixed(2000, 1000)),
                         [](const auto& test) { return std::string(NameOf(test.param.algorithm)); });

TEST_P(StoredKeys, ComeBackFromAPage) {
  Rig copy(GetParam());
  ASSERT_TRUE(Applier(copy.limiter()).LoadPage(page_.view()));
  ExpectSameAsSource(copy);
}

TEST_P(StoredKeys, ComeBackFromTheJournal) {
  Rig copy(GetParam());
  ASSERT_TRUE(Replay(source_.changes().segment(), copy.limiter()));
  ExpectSameAsSource(copy);
}

TEST_P(StoredKeys, ComeBackFromTheirUsage) {
  Rig copy(GetParam());
  for (const char* key : {"k", ""}) {
    const Usage usage = Account(source_.limiter(), source_.limiter().Hash(key), source_.operation()).Export();
    Account(copy.limiter(), copy.limiter().Hash(key), copy.At(900).operation()).Import(usage);
  }
  EXPECT_EQ(Account(source_.limiter(), source_.limiter().Hash("gone"), source_.operation()).Export(), Usage());
  ExpectSameAsSource(copy);
}

TEST_P(StoredKeys, DamageIsRefusedOrHarmless) {
  for (const bool journal : {false, true}) {
    int refused = 0;
    for (const std::string& bytes : Mutations(journal ? source_.changes().segment() : page_.view())) {
      SCOPED_TRACE(Hex(bytes));
      Rig copy(GetParam());
      if (journal ? Replay(bytes, copy.limiter()) : Applier(copy.limiter()).LoadPage(bytes)) {
        ExpectUsable(copy.At(900));
      } else {
        ++refused;
      }
    }
    EXPECT_GT(refused, 20);
  }
}

std::string EncodeSideRecord(const SideRecord& record) {
  ByteBuffer out;
  AppendSideRecord(out, record);
  return std::string(out.view());
}

std::optional<SideRecord> DecodeSideRecord(std::string_view bytes) {
  ByteReader in(bytes);
  if (!in.Skip(kSideTag)) return std::nullopt;
  const SideRecord record = ReadSideRecord(in);
  return in.finished() ? std::optional(record) : std::nullopt;
}

TEST(Codec, SideRecordsComeBackAndDamageIsRefusedOrReadAsWritten) {
  using enum SideRecord::Kind;
  const IdHash id = IdHash::Of("k", "id", 1);
  const int64_t last_us = kMaxTimeMs * 1000;
  for (const SideRecord& record :
       {SideRecord{kReceipt, {}, -kMaxInteger - 1, last_us, last_us}, SideRecord{kReceipt, {}, 3, 1000},
        SideRecord{kHold, id, kMaxInteger, 1000}, SideRecord{kEndOfHold, id}, SideRecord{kEndOfAllHolds}}) {
    const std::string bytes = EncodeSideRecord(record);
    EXPECT_EQ(DecodeSideRecord(bytes), record);
    for (const std::string& mutation : Mutations(bytes)) {
      if (const std::optional<SideRecord> decoded = DecodeSideRecord(mutation)) {
        EXPECT_EQ(Hex(EncodeSideRecord(*decoded)), Hex(mutation));
      }
    }
  }
  for (const SideRecord& record : {SideRecord{kHold, id, -1, 1000}, SideRecord{kHold, id, 1, last_us + 1},
                                   SideRecord{kReceipt, {}, 1, 1000, 1001}}) {
    EXPECT_FALSE(DecodeSideRecord(EncodeSideRecord(record)).has_value()) << Hex(EncodeSideRecord(record));
  }
}

TEST(Codec, DamageToHoldsAndReceiptsIsRefusedOrHarmless) {
  Rig source(Bucket(10, kMinute));
  source.Hold("k", "ended by reset", 1);
  source.Reset("k");
  source.Hold("k", "settled", 2);
  source.Hold("k", "live", 3);
  source.Settle("k", "settled", 1);
  ByteBuffer page;
  source.limiter().EncodePage(0, page);
  for (const bool journal : {false, true}) {
    int refused = 0;
    for (const std::string& bytes : Mutations(journal ? source.changes().segment() : page.view())) {
      SCOPED_TRACE(Hex(bytes));
      Rig copy(Bucket(10, kMinute));
      if (!(journal ? Replay(bytes, copy.limiter()) : Applier(copy.limiter()).LoadPage(bytes))) ++refused;
      EXPECT_GE(copy.Peek("k").current, 0);
      EXPECT_EQ(copy.Settle("k", "live", 1), Failure::kNone);
      copy.Sweep();
      copy.Reset("k");
      EXPECT_EQ(copy.Peek("k").current, 0);
    }
    EXPECT_GT(refused, 20);
  }
}

TEST(Codec, InACompactJournalReceiptsLeaveTheKeysTheirSharedPrefix) {
  ChangeLog changes(ChangeLog::Style::kCompact);
  const std::string hash(IdHash::kBytes, 'h');
  const std::vector<std::pair<std::string, SideRecord>> records = {
      {hash, {.units = 1, .until_us = 1000}},           {"user:1", {.kind = SideRecord::Kind::kEndOfBans}},
      {hash, {.units = -2, .until_us = 999}},           {"user:2", {.kind = SideRecord::Kind::kEndOfBans}},
      {hash, {.units = 1, .until_us = 1001}},           {"user:", {.kind = SideRecord::Kind::kEndOfBans}},
      {hash, {.units = 1, .until_us = 9, .turn_us = 5}}};
  for (const auto& [key, record] : records) changes.AddSideRecord(1, key, record);
  const std::string receipt = "02fb" + Hex(hash);
  EXPECT_EQ(Hex(changes.segment()), "04" + receipt + "02d00f" + "1a" + Hex("user:1") + "fc06" + receipt + "0301" +
                                        "00050632fc06" + receipt + "0204" + "02fc06" + "000042" + Hex(hash) +
                                        "fc01020905");
  SegmentReader reader(changes.segment());
  KeyChange change;
  for (const auto& [key, record] : records) {
    ASSERT_TRUE(reader.Next(change));
    EXPECT_EQ(std::pair(change.key, std::get<SideRecord>(change.effect)), std::pair(key, record));
  }
  const std::string before_time = "\x04\x02\xFB" + hash + "\x02\x01";
  EXPECT_FALSE(SegmentReader(before_time).Next(change));
}

TEST(Codec, AReceiptGoesOnlyWithTheBytesOfAHash) {
  Rig rig(Sliding(1, 1));
  const std::string receipt = EncodeSideRecord({.units = 1, .until_us = 1000});
  EXPECT_FALSE(Applier(rig.limiter()).LoadPage("\x0F" + std::string(15, 'h') + receipt));
  EXPECT_TRUE(Applier(rig.limiter()).LoadPage("\x10" + std::string(16, 'h') + receipt));
}

// The mark's top bit would read as the flag of a sliding window's log, and its low word as a pointer.
TEST(Codec, AStoredAnchorAheadOfTheClockDoesNotMoveBack) {
  const Anchor ahead = {.time_us = 5000, .femtos = 5000 * Rate::kMaxNanos};
  const Drain changed = Drain(Bucket(10, 1000), 10, ahead).Changed(Bucket(20, 1000), 20, /*now_us=*/1);
  EXPECT_EQ(changed.anchor(), ahead);
}

TEST(Codec, ALoadedPolicyAlsoSetsTheRateOfOverrides) {
  Rig rig(Bucket(10, 1000));
  Limiter& limiter = rig.limiter();
  ASSERT_EQ(LimitEditor(limiter, rig.operation()).SetOverride(limiter.Hash("k"), 1), Failure::kNone);
  rig.Check("k");
  Definition slower = limiter.definition();
  slower.policy.window_ms = 4000;
  Applier(limiter).LoadDefinition(slower);
  EXPECT_EQ(rig.Check("k").retry_after_ms, 4000);
}

TEST(Codec, TheHighestStoredMarkCannotOverflowOnAnotherOdometer) {
  Rig rig(Bucket(1000, 1));
  rig.Override("k", 1);
  ByteBuffer page;
  AppendPageEntry(page, "k", KeyState(kMaxInteger, kLastHash));
  ASSERT_TRUE(Applier(rig.limiter()).LoadPage(page.view()));
  rig.At(1000).Override("k", std::nullopt);
  EXPECT_EQ(rig.Peek("k").current, kMaxInteger);
  ExpectUsable(rig);
}

}  // namespace
}  // namespace hotkv
