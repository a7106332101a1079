// A dump, as hotkv-admin restore reads it.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "limiter/periods/key_periods.h"
#include "limiter/requests/account.h"
#include "limiter/saving/applier.h"
#include "tests/fuzz/limiters.h"
#include "tests/fuzz/target.h"
#include "tools/admin/format/dump_feed.h"
#include "tools/admin/format/dump_writer.h"

namespace hotkv::fuzz {
namespace {

File FileHolding(std::string_view bytes) {
  const int descriptor = memfd_create("dump", MFD_CLOEXEC);
  File file = File::Duplicate(descriptor, "dump").value();
  close(descriptor);
  Require(file.Write(bytes).ok() && lseek(file.descriptor(), 0, SEEK_SET) == 0, "a file in memory can be written");
  return file;
}

std::string ContentsOf(const File& file) {
  std::string bytes(static_cast<size_t>(lseek(file.descriptor(), 0, SEEK_END)), '\0');
  Require(file.ReadAt(0, bytes).ok(), "a file in memory can be read");
  return bytes;
}

// Writes each record out again, and loads it into a limiter.
class Copier final : public admin::DumpSink {
 public:
  Copier(const admin::DumpReader& reader, const File& out)
      : reader_(reader),
        writer_(out, reader.time_ms()),
        operation_{{.steady_us = reader.time_ms() * 1000, .wall_us = reader.time_ms() * 1000}, changes_} {}

  absl::Status AddLimiter(const admin::LimiterLine& line) override {
    Require(!FindFaultBesideZone(line.policy) && registry_.Find(line.name) == nullptr, "a limiter is new, and can run");
    writer_.AddLimiter(line);
    limiters_.push_back(&admin::AddBareLimiter(line, registry_, operation_));
    return absl::OkStatus();
  }

  absl::Status AddKeyRecord(const admin::KeyPlace& place, const admin::KeyRecord& record) override {
    Limiter& limiter = *limiters_.at(place.limiter);
    absl::Status status = admin::LoadKeyRecord(reader_, place, record, limiter, operation_);
    if (status.ok()) std::visit([&](const auto& one) { CheckAndWrite(limiter, limiter.Hash(place.key), one); }, record);
    return status;
  }

  void Finish() {
    Require(writer_.Finish().ok(), "a dump can be written");
    for (Limiter* limiter : limiters_) RequireStorable(*limiter);
    for (const HeldKey& held : held_keys_) EndHold(held);
    for (Limiter* limiter : limiters_) Exercise(*limiter, operation_);
  }

 private:
  struct HeldKey {
    Limiter* limiter;
    std::string key;
    IdHash id;
  };

  void CheckAndWrite(Limiter& limiter, const Key& key, const OverrideRecord& own) {
    const OverrideRecord* loaded = limiter.OverrideOf(key, operation_.now.steady_us);
    Require(loaded != nullptr && loaded->limit == own.limit && loaded->until_us == own.until_us,
            "a key has the override that its line gives");
    writer_.AddOverride(limiter.name(), key.bytes, own);
  }

  void CheckAndWrite(Limiter& limiter, const Key& key, const Usage& usage) {
    Usage live = usage;
    const int64_t horizon_ms = operation_.now.steady_ms() - limiter.policy().window_ms;
    std::erase_if(live.charges, [horizon_ms](Charge charge) { return charge.time_ms <= horizon_ms; });
    Require(Account(limiter, key, operation_).Export() == live, "a key has the usage that its line gives");
    writer_.AddKey(limiter.name(), key.bytes, usage);
  }

  void CheckAndWrite(Limiter& limiter, const Key& key, const SideRecord& record) {
    Account account(limiter, key, operation_);
    if (record.kind == SideRecord::Kind::kHold) {
      Require(account.FindHold(record.id) == record.units, "a hold has the units that its line gives");
      held_keys_.push_back({&limiter, std::string(key.bytes), record.id});
    } else if (record.kind == SideRecord::Kind::kReceipt) {
      const SideTable::Receipt* receipt = account.FindReceipt(IdHash(key.bytes));
      Require(receipt != nullptr && receipt->units == record.units, "a receipt has the units that its line gives");
    } else if (record.kind == SideRecord::Kind::kAssignment) {
      Require(limiter.PlanOf(key) == record.plan, "a key is on the plan that its line gives");
    } else if (record.kind == SideRecord::Kind::kBan) {
      Require(account.BannedMs() == std::max<int64_t>(0, record.turn_us - account.now_us()) / 1000,
              "a ban ends when its line says");
    } else if (record.kind == SideRecord::Kind::kAnchor) {
      Require(limiter.ScheduleOf(key).value().anchor_ms.value_or(0) == record.era,
              "a key has the anchor that its line gives");
    } else if (record.kind == SideRecord::Kind::kClosedPeriod) {
      const PeriodUsage closed = KeyPeriods(limiter, key, operation_).At(record.era);
      Require(closed.used == record.units &&
                  (!record.limit || (closed.limit == record.limit && closed.plan == record.plan)),
              "a closed period is as its line gives it");
    }
    writer_.AddSideRecord(limiter.name(), key.bytes, record);
  }

  void EndHold(const HeldKey& held) {
    Account account(*held.limiter, held.limiter->Hash(held.key), operation_);
    const Held before = account.held();
    const LongDecision decision = account.Weigh(1);
    Require(decision.current >= before.units && decision.remaining >= 0, "held units are in use");
    account.Record({.kind = SideRecord::Kind::kEndOfHold, .id = held.id});
    Require(account.held().count == before.count - 1, "a restored hold can be ended");
  }

  static void RequireStorable(const Limiter& limiter) {
    const std::optional<Definition> definition = DecodeDefinition(Encode(limiter.definition()));
    const std::optional<Tally> tally = DecodeTally(Encode(limiter.tally()));
    Require(definition == limiter.definition() && tally == limiter.tally(), "a restored limiter can be stored");
    ByteBuffer page;
    uint64_t hash = 0;
    do {
      limiter.EncodePage(hash, page);
      hash = limiter.PageEnd(hash) + 1;
    } while (hash != 0);
    MemoryBudget budget;
    Limiter copy(limiter.id(), *definition, 0, budget);
    Require(Applier(copy).LoadPage(page.view()), "a restored key can be stored");
    Require(copy.hold_count() == limiter.hold_count() && copy.receipt_count() == limiter.receipt_count(),
            "restored holds and receipts can be stored");
  }

  const admin::DumpReader& reader_;
  admin::DumpWriter writer_;
  ChangeLog changes_;
  Operation operation_;
  Registry registry_{0};
  std::vector<Limiter*> limiters_;
  std::vector<HeldKey> held_keys_;
};

absl::StatusOr<std::string> Copy(std::string_view dump, bool filtered) {
  const File in = FileHolding(dump);
  const File out = FileHolding({});
  admin::DumpReader reader(in, /*now_ms=*/1'800'000'000'000);
  if (absl::Status status = reader.ReadHeader(); !status.ok()) return status;
  Copier copier(reader, out);
  if (absl::Status status = FeedDump(reader, copier, {.filtered = filtered}).status(); !status.ok()) return status;
  copier.Finish();
  return ContentsOf(out);
}

}  // namespace

void TryInput(std::string_view input) {
  const absl::StatusOr<std::string> copy = Copy(input, /*filtered=*/true);
  if (!copy.ok()) {
    const std::string message(copy.status().message());
    Require(absl::IsDataLoss(copy.status()) || absl::IsUnimplemented(copy.status()), "a refusal has its kind", message);
    Require(message.starts_with("dump") && message.find('\n') == std::string::npos,
            "a refusal is one line that names the file", message);
    return;
  }
  const absl::StatusOr<std::string> second = Copy(*copy, /*filtered=*/false);
  RequireSame(*copy, second.value_or(second.status().ToString()), "a dump that was written reads as the same");
}

}  // namespace hotkv::fuzz
