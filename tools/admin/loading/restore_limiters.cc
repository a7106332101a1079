#include "tools/admin/loading/restore_limiters.h"

#include <fmt/format.h>

#include <chrono>
#include <deque>

#include "daemon/commands/loading/draft_records.h"
#include "limiter/base/random_seed.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "tools/admin/console.h"

namespace hotkv::admin {
namespace {

// Gives a record's Unix times as steady times.
struct TimeShift {
  int64_t by_us;

  void Shift(int64_t& time_us) const {
    time_us = time_us == 0 ? 0 : std::clamp<int64_t>(time_us + by_us, 1, kMaxTimeMs * 1000);
  }
  void operator()(OverrideRecord& own) const { Shift(own.until_us); }
  void operator()(SideRecord& record) const {
    Shift(record.until_us);
    Shift(record.turn_us);
  }
  void operator()(Usage& usage) const {
    for (Charge& charge : usage.charges) charge.time_ms += by_us / 1000;
    std::erase_if(usage.charges, [](const Charge& charge) { return charge.time_ms <= 0; });
  }
};

// A draft's keys are built here, in a limiter that starts as the draft did, at the dump's time by the draft's clocks.
class Restoration {
 public:
  Restoration(SpilledDump& dump, LoadTarget& target, bool may_replace)
      : dump_(dump), target_(target), may_replace_(may_replace) {}

  absl::StatusOr<std::vector<std::string>> Run(size_t memory_bytes) {
    absl::Status status = Begin();
    if (status.ok())
      status = dump_.ForEachPass(memory_bytes, [this](size_t first, size_t end) { return Fill(first, end); });
    if (status.ok()) status = Commit();
    if (status.ok()) return replaced_;
    // Drafts also go by themselves, so a target that is away is not tried for each.
    for (size_t i = committed_; i < drafts_.size() && Send(drafts_[i], {LoadStep::kAbort}).ok();) ++i;
    if (committed_ == 0) return status;
    return absl::AbortedError(fmt::format("{}. The restore has got as far as limiter {}: run it again, with --force",
                                          std::string(status.message()), Quoted(drafts_[committed_].line.name)));
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Draft {
    const LimiterLine& line;
    size_t partition = 0;
    Now then{};
    int64_t slices = 0;
    // In the current pass.
    Limiter* keys = nullptr;
  };

  static std::string TallyOf(const Draft& draft) {
    const Totals totals = draft.partition == 0 ? draft.line.totals.value_or(Totals()) : Totals();
    return Encode(Tally{totals, {.span = draft.line.period.value_or(Span())}});
  }

  absl::StatusOr<LoadAnswer> Send(const Draft& draft, LoadMessage message, std::string_view slice = {}) {
    message.draft = id_;
    message.slices = draft.slices;
    message.may_replace = may_replace_;
    return target_.Load(draft.line.name, draft.partition, message, slice);
  }
  absl::Status SendSlice(Draft& draft, std::string_view slice) {
    RETURN_IF_ERROR(Send(draft, {LoadStep::kFill}, slice).status());
    ++draft.slices;
    return absl::OkStatus();
  }

  absl::Status Begin() {
    for (const LimiterLine& line : dump_.limiters()) {
      const std::string definition = Encode(Definition{
          .policy = line.policy, .owner = line.owner, .has_old_keys = line.has_old_keys, .id_seed = line.id_seed});
      for (size_t partition = 0; partition < partitions_.count(); ++partition) {
        Draft& draft = drafts_.emplace_back(Draft{line, partition});
        ASSIGN_OR_RETURN(const LoadAnswer answer,
                         Send(draft, {.definition = definition, .tally = TallyOf(draft), .dump_ms = dump_.time_ms()}));
        draft.then = answer.then;
        if (drafts_.size() == 1) partitions_ = Partitions("", answer.partitions);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Fill(size_t first_part, size_t end_part) {
    progress_.Show("Loading", static_cast<double>(first_part) / Spill::kParts);
    std::deque<Registry> registries;
    for (size_t partition = 0; partition < partitions_.count(); ++partition) registries.emplace_back(RandomSeed());
    RETURN_IF_ERROR(dump_.Take(first_part, end_part, [&](const KeyPlace& place, const KeyRecord& record) {
      // A receipt does not tell its key, so every partition gets it.
      const auto* side = std::get_if<SideRecord>(&record);
      if (side == nullptr || side->kind != SideRecord::Kind::kReceipt) {
        const size_t partition = partitions_.OfKey(place.key);
        return Build(place, record, partition, registries[partition]);
      }
      for (size_t partition = 0; partition < partitions_.count(); ++partition)
        RETURN_IF_ERROR(Build(place, record, partition, registries[partition]));
      return absl::OkStatus();
    }));
    for (Draft& draft : drafts_) {
      Slicer slicer([&](std::string_view slice) { return SendSlice(draft, slice); });
      if (Limiter* keys = std::exchange(draft.keys, nullptr))
        VisitDraftRecords(*keys, [&slicer](std::string_view key, std::string_view record) { slicer.Add(key, record); });
      RETURN_IF_ERROR(slicer.Flush());
      RETURN_IF_ERROR(KeepDrafts());
    }
    return absl::OkStatus();
  }

  absl::Status Build(const KeyPlace& place, KeyRecord record, size_t partition, Registry& registry) {
    Draft& draft = drafts_[(place.limiter * partitions_.count()) + partition];
    const Operation operation = Operation::Unsaved(draft.then);
    if (draft.keys == nullptr) draft.keys = &AddBareLimiter(draft.line, registry, operation);
    std::visit(TimeShift{draft.then.steady_us - draft.then.wall_us}, record);
    return LoadKeyRecord(dump_.reader(), place, record, *draft.keys, operation);
  }

  // A small limiter may have to wait long for the large ones.
  absl::Status KeepDrafts() {
    if (Clock::now() - kept_at_ < std::chrono::milliseconds(Catalog::kDraftPatienceMs / 4)) return absl::OkStatus();
    for (size_t i = committed_; i < drafts_.size(); ++i) RETURN_IF_ERROR(SendSlice(drafts_[i], {}));
    kept_at_ = Clock::now();
    return absl::OkStatus();
  }

  absl::Status Commit() {
    progress_.Clear();
    const std::string audit = ", from a dump of " + ShowTime(dump_.time_ms());
    for (; committed_ < drafts_.size(); ++committed_) {
      RETURN_IF_ERROR(KeepDrafts());
      const Draft& draft = drafts_[committed_];
      const bool is_first = draft.partition == 0;
      ASSIGN_OR_RETURN(
          const LoadAnswer answer,
          Send(draft, {.step = LoadStep::kCommit, .audit = is_first ? audit : "", .tally = TallyOf(draft)}));
      if (!is_first) continue;
      if (answer.replaces) replaced_.push_back(draft.line.name);
      for (const std::string& warning : answer.warnings) Warn("warning: limiter " + Quoted(draft.line.name) + warning);
    }
    return absl::OkStatus();
  }

  SpilledDump& dump_;
  LoadTarget& target_;
  bool may_replace_;
  int64_t id_ = static_cast<int64_t>(RandomSeed() >> 2) + 1;
  Partitions partitions_{"", 1};
  // By limiter, and then by partition.
  std::vector<Draft> drafts_;
  size_t committed_ = 0;
  std::vector<std::string> replaced_;
  Clock::time_point kept_at_ = Clock::now();
  Progress progress_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> RestoreLimiters(SpilledDump& dump, LoadTarget& target, bool may_replace,
                                                         size_t memory_bytes) {
  return Restoration(dump, target, may_replace).Run(memory_bytes);
}

}  // namespace hotkv::admin
