// A dump, as hotkv-admin restore reads it.
#include <sys/mman.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

#include "limiter/account.h"
#include "tests/fuzz/limiters.h"
#include "tests/fuzz/target.h"
#include "tools/admin/format/dump_feed.h"
#include "tools/admin/format/dump_writer.h"
#include "limiter/applier.h"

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
  Copier(const File& out, int64_t time_ms)
      : writer_(out, time_ms), operation_{{.steady_us = time_ms * 1000, .wall_us = time_ms * 1000}, changes_} {}

  absl::Status AddLimiter(const admin::LimiterLine& line) override {
    Require(!FindFaultBesideZone(line.policy) && registry_.Find(line.name) == nullptr, "a limiter is new, and can run");
    writer_.AddLimiter(line);
    Limiter& added = *limiters_.emplace_back(registry_.Create({.name = line.name, .policy = line.policy}, operation_));
    Applier(added).LoadTally({.totals = line.totals.value_or(Totals()),
                     .period = {.number = added.tally().period.number, .span = line.period.value_or(Span())}});
    return absl::OkStatus();
  }

  absl::Status AddOverride(const admin::KeyPlace& place, int64_t limit) override {
    Limiter& limiter = *limiters_.at(place.limiter);
    writer_.AddOverride(limiter.name(), place.key, limit);
    std::ignore = limiter.SetOverride(limiter.Hash(place.key), limit, operation_);
    return absl::OkStatus();
  }

  absl::Status AddUsage(const admin::KeyPlace& place, const Usage& usage) override {
    Limiter& limiter = *limiters_.at(place.limiter);
    writer_.AddKey(limiter.name(), place.key, usage);
    const Key key = limiter.Hash(place.key);
    Account(limiter, key, operation_).Import(usage);
    Usage live = usage;
    const int64_t horizon_ms = operation_.now.steady_ms() - limiter.policy().window_ms;
    std::erase_if(live.charges, [horizon_ms](Charge charge) { return charge.time_ms <= horizon_ms; });
    Require(Account(limiter, key, operation_).Export() == live,
            "a key has the usage that its line gives");
    return absl::OkStatus();
  }

  void Finish() {
    Require(writer_.Finish().ok(), "a dump can be written");
    for (Limiter* limiter : limiters_) {
      RequireStorable(*limiter);
      Exercise(*limiter, operation_);
    }
  }

 private:
  void RequireStorable(Limiter& limiter) {
    const std::optional<Definition> definition = DecodeDefinition(Encode(limiter.definition()));
    const std::optional<Tally> tally = DecodeTally(Encode(limiter.tally()));
    Require(definition == limiter.definition() && tally == limiter.tally(), "a restored limiter can be stored");
    ByteBuffer page;
    limiter.EncodePage(0, page);
    MemoryBudget budget;
    Limiter copy(limiter.id(), *definition, 0, budget);
    Require(Applier(copy).LoadPage(page.view()), "a restored key can be stored");
  }

  admin::DumpWriter writer_;
  ChangeLog changes_;
  Operation operation_;
  Registry registry_{0};
  std::vector<Limiter*> limiters_;
};

absl::StatusOr<std::string> Copy(std::string_view dump, bool filtered) {
  const File in = FileHolding(dump);
  const File out = FileHolding({});
  admin::DumpReader reader(in, /*now_ms=*/1'800'000'000'000);
  if (absl::Status status = reader.ReadHeader(); !status.ok()) return status;
  Copier copier(out, reader.time_ms());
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
