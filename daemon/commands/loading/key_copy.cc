#include "daemon/commands/loading/key_copy.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "daemon/commands/loading/copied_key.h"
#include "limiter/limits/limit_editor.h"
#include "limiter/periods/marks.h"
#include "limiter/requests/account.h"
#include "limiter/subscriptions/subscription_editor.h"
#include "limiter/time/moment.h"

namespace hotkv {
namespace {

// How long a note lasts beyond the usage that it tells of, and if it has terms.
constexpr int64_t kNoteMarginMs = 60'000;
constexpr int64_t kTermsNoteMs = int64_t{30} * 86'400'000;
constexpr size_t kMostSourcesPerKey = 64;

bool AreWithin(int64_t most, auto... numbers) { return ((numbers >= 0 && numbers <= most) && ...); }

bool IsSound(const CopiedGrant& grant) {
  return !grant.id.empty() && grant.id.size() <= kMaxIdBytes && AreWithin(kMaxInteger, grant.units, grant.spent) &&
         AreWithin(grant.spent, grant.paid) && AreWithin(kMaxTimeMs, grant.until_ms, grant.stopped_ms);
}

bool AreSound(const std::vector<CopiedGrant>& grants) {
  return std::ranges::all_of(grants, [](const CopiedGrant& grant) { return IsSound(grant); });
}

bool IsSound(const CopiedKey& key) {
  const auto is_sound = [](const Charge& charge) { return charge.units > 0 && AreWithin(kMaxTimeMs, charge.time_ms); };
  const int64_t anchor_ms = key.terms.anchor_ms;
  return AreWithin(kMaxInteger, key.used, key.unpaid, key.terms.bans, key.terms.limit.value_or(0)) &&
         AreWithin(kMaxTimeMs, key.limit_ends_ms, key.forgiven_ms, key.idle_ms) &&
         AreWithin(key.forgiven_ms, key.free_ms) && AreWithin(kLastMarkMs, key.period.end_ms, anchor_ms) &&
         key.period.start_ms >= -kMaxWindowMs && key.period.start_ms <= key.period.end_ms &&
         (anchor_ms == 0 || anchor_ms >= kFirstAnchorMs) && std::ranges::all_of(key.charges, is_sound) &&
         AreSound(key.grants);
}

bool IsSound(const CopyNote& note) {
  return AreWithin(kMaxInteger, note.used, note.unpaid) && AreWithin(kMaxTimeMs, note.reached_ms) &&
         AreSound(note.grants);
}

class KeyCopy {
 public:
  KeyCopy(const CopySource& source, const CopiedKey& from, const CopyTarget& target, std::span<int64_t> omitted)
      : source_(source),
        from_(from),
        limiter_(target.limiter),
        key_(target.key),
        operation_(target.operation),
        omitted_(omitted) {}

  // Brings the note up to date with what it carries.
  void Run(CopyNote& note) {
    CarryAnchor(note);
    CarryLimits(note.terms);
    CarryBan(note.terms);
    const bool has_room = account().HasEntry() || account().MakeRoomForKey(0) == Failure::kNone;
    const bool is_same_kind = facts().rate_in_request == limiter_.facts().rate_in_request;
    int64_t unpaid = 0;
    if (from_.used > 0 && !HasPeriodEnded()) {
      if (!is_same_kind || limiter_.facts().holds_only) {
        Omit(Omission::kUsage);
      } else if (!has_room) {
        Omit(Omission::kNoRoom);
      } else {
        unpaid = CarryUsage(note);
      }
    }
    if (unpaid > 0 || !from_.grants.empty()) CarryBooks(note, unpaid);
  }

  // A moment of the source's steady time in the target's.
  int64_t OwnTimeUs(int64_t source_ms) const {
    return std::clamp<int64_t>(operation_.now.steady_ms() + source_ms - source_.read_ms, 0, kMaxTimeMs) * 1000;
  }

 private:
  const AlgorithmFacts& facts() const { return FactsOf(source_.algorithm); }
  Account account() const { return {limiter_, key_, operation_}; }
  void Omit(Omission what, int64_t count = 1) const { omitted_[static_cast<size_t>(what)] += count; }
  bool HasPeriodEnded() const { return facts().has_periods && operation_.now.wall_ms() >= from_.period.end_ms; }

  // Whether the source has changed since the last copy, and the target has not.
  bool TakesOver(const auto& noted, const auto& source, const auto& own) const {
    if (source == noted || source == own) return false;
    if (own != noted) Omit(Omission::kOwnTerms);
    return own == noted;
  }

  void CarryAnchor(CopyNote& note) const {
    const int64_t anchor_ms = from_.terms.anchor_ms;
    if (!limiter_.facts().has_periods) return Omit(Omission::kAnchor, anchor_ms != 0 ? 1 : 0);
    SubscriptionEditor editor(limiter_, key_, operation_);
    if (!TakesOver(std::exchange(note.terms.anchor_ms, anchor_ms), anchor_ms, editor.anchor_ms().value_or(0))) return;
    // What an earlier copy has brought belongs to a period that the new anchor has closed.
    const bool is_fresh = note.used > 0 && from_.period.Holds(operation_.now.wall_ms()) &&
                          from_.period.start_ms > account().CurrentPeriod().start_ms;
    editor.LoadSchedule({.anchor_ms = anchor_ms != 0 ? std::optional(anchor_ms) : std::nullopt,
                         .first = from_.period,
                         .changeover = is_fresh ? Changeover::kFresh : Changeover::kCarry});
  }

  void CarryLimits(KeyTerms& noted) const {
    using enum SideRecord::Kind;
    const KeyTerms& terms = from_.terms;
    LimitEditor editor(limiter_, operation_);
    if (!terms.plan.empty() && limiter_.policy().FindPlan(terms.plan) == nullptr) {
      Omit(Omission::kPlan);
    } else {
      const std::string given = terms.is_plan_requested ? "" : terms.plan;
      const std::string own(editor.IsPlanRequested(key_) ? "" : limiter_.PlanOf(key_));
      if (TakesOver(std::exchange(noted.plan, given), given, own)) editor.Assign(key_, given);
      if (terms.is_plan_requested && limiter_.PlanOf(key_).empty()) editor.Assign(key_, terms.plan, kRequestedPlan);
    }
    const OverrideRecord* own = limiter_.OverrideOf(key_, operation_.now.steady_us);
    using Override = std::pair<std::optional<int64_t>, bool>;
    if (TakesOver(Override(noted.limit, noted.does_limit_end), Override(terms.limit, terms.does_limit_end),
                  own != nullptr ? Override(own->limit, own->until_us != 0) : Override())) {
      editor.PutOverride(key_, terms.limit,
                         terms.does_limit_end ? std::max<int64_t>(1, OwnTimeUs(from_.limit_ends_ms)) : 0);
    }
    noted.limit = terms.limit;
    noted.does_limit_end = terms.does_limit_end;
  }

  void CarryBan(KeyTerms& noted) const {
    const int64_t bans = from_.terms.bans;
    if (limiter_.policy().ban_ms.empty()) return Omit(Omission::kBan, bans > 0 ? 1 : 0);
    const int64_t own = account().CountUnforgivenBans();
    if (!TakesOver(std::exchange(noted.bans, bans), bans, own)) return;
    if (bans == 0) return account().Record({.kind = SideRecord::Kind::kEndOfBans});
    account().Record({.kind = SideRecord::Kind::kBan,
                      .units = bans,
                      .until_us = OwnTimeUs(from_.forgiven_ms),
                      .turn_us = OwnTimeUs(from_.free_ms),
                      .era = limiter_.ban_epoch()});
  }

  // Returns the unpaid units among those that it has added.
  int64_t CarryUsage(CopyNote& note) const {
    std::vector<Charge> charges;
    int64_t unpaid = 0;
    if (facts().keeps_charges) {
      // The millisecond of the reading may get more charges, so it is left to the next copy.
      const auto is_new = [&](Charge one) { return one.time_ms > note.reached_ms && one.time_ms < source_.read_ms; };
      std::ranges::copy_if(from_.charges, std::back_inserter(charges), is_new);
      note.reached_ms = std::max(note.reached_ms, source_.read_ms - 1);
    } else if (facts().has_periods) {
      const int64_t start_ms = std::max<int64_t>(0, from_.period.start_ms);
      if (std::exchange(note.reached_ms, start_ms) != start_ms) note.used = note.unpaid = 0;
      charges.push_back({source_.read_ms, from_.used - note.used});
      unpaid = std::max<int64_t>(0, from_.unpaid - note.unpaid);
      note.used = std::max(note.used, from_.used);
      note.unpaid += unpaid;
    } else {
      charges.push_back({source_.read_ms, UnitsSince(note)});
      note.reached_ms = std::max(note.reached_ms, from_.idle_ms);
      note.used = from_.used;
    }
    Add(std::move(charges));
    return unpaid;
  }

  // A bucket drains evenly, so what was charged since has put off the time at which it is idle. That time is rounded.
  int64_t UnitsSince(const CopyNote& note) const {
    if (note.reached_ms <= source_.read_ms) return from_.used;
    const int64_t later_ms = from_.idle_ms - note.reached_ms;
    if (later_ms <= 1) return from_.used - note.used;
    const auto wait_ms = static_cast<uint64_t>(from_.idle_ms - source_.read_ms);
    const Uint128 share = Uint128{static_cast<uint64_t>(from_.used)} * static_cast<uint64_t>(later_ms);
    return std::max(from_.used - note.used, Saturate((share + (wait_ms / 2)) / wait_ms));
  }

  void Add(std::vector<Charge> charges) const {
    Account own = account();
    int64_t units = 0;
    const int64_t room = kMaxInteger - own.Charged();
    for (Charge& charge : charges) {
      charge = {std::max<int64_t>(1, OwnTimeUs(std::min(charge.time_ms, source_.read_ms)) / 1000),
                std::clamp<int64_t>(charge.units, 0, room - units)};
      units += charge.units;
    }
    if (units == 0) return;
    if (limiter_.facts().has_periods) return own.AddToPeriod(units);
    Usage usage = own.Export();
    if (limiter_.facts().keeps_charges) {
      usage.charges.insert(usage.charges.end(), charges.begin(), charges.end());
      ChargeLog::Normalise(usage.charges);
      // The oldest give way, and come back with the next, which is never early.
      const auto excess = std::max<ptrdiff_t>(0, std::ssize(usage.charges) - ptrdiff_t{ChargeLog::kMaxCharges});
      for (const Charge& old : std::span(usage.charges).first(static_cast<size_t>(excess)))
        usage.charges[static_cast<size_t>(excess)].units += old.units;
      usage.charges.erase(usage.charges.begin(), usage.charges.begin() + excess);
    } else {
      usage.femtos = std::min(usage.femtos + ToFemtos(units), kMaxFemtos);
    }
    own.Import(usage);
  }

  void CarryBooks(CopyNote& note, int64_t unpaid) const {
    if (!limiter_.facts().has_periods) return Omit(Omission::kGrant, std::ssize(from_.grants));
    Quota quota(limiter_, key_, operation_);
    Books& books = quota.books();
    books.ReadRest();
    std::map<std::string_view, std::pair<const CopiedGrant*, std::optional<size_t>>> known;
    int64_t serial = 0;
    for (const CopiedGrant& noted : note.grants) known[noted.id].first = &noted;
    for (size_t place = 0; place < books.grants.size(); ++place) {
      known[books.grants[place].id].second = place;
      serial = std::max(serial, books.grants[place].serial);
    }
    std::vector<CopiedGrant> carried;
    for (const CopiedGrant& given : from_.grants) {
      auto& [noted, place] = known[given.id];
      if (!place && books.grants.size() >= kMaxGrants) {
        Omit(Omission::kGrant);
        continue;
      }
      if (!place) {
        place = books.grants.size();
        Grant& added = books.grants.emplace_back();
        added.id = given.id;
        added.serial = std::min(++serial, kMaxInteger / 2);
        added.units = given.units;
        added.until_ms = given.until_ms;
      }
      CarryGrant(given, noted, books.grants[*place], quota);
      carried.emplace_back(given).spent = std::max(given.spent, noted != nullptr ? noted->spent : 0);
    }
    int64_t& own_unpaid = books.NoteOf(quota.mark()).unpaid;
    own_unpaid = SaturatingAdd(own_unpaid, unpaid);
    quota.Save();
    note.grants = std::move(carried);
  }

  void CarryGrant(const CopiedGrant& given, const CopiedGrant* noted, Grant& own, Quota& quota) const {
    const auto terms_of = [](const auto& grant) { return std::pair(grant.units, grant.until_ms); };
    const bool was_live = own.IsLive(quota.now_ms());
    if (TakesOver(noted != nullptr ? terms_of(*noted) : std::pair<int64_t, int64_t>(-1, 0), terms_of(given),
                  terms_of(own))) {
      std::tie(own.units, own.until_ms) = terms_of(given);
    }
    const int64_t spent =
        std::clamp<int64_t>(given.spent - (noted != nullptr ? noted->spent : 0), 0, kMaxInteger - own.spent);
    own.spent += spent;
    if (const int64_t paid = HasPeriodEnded() ? 0 : std::min(spent, given.paid); paid > 0) {
      if (own.payments.empty() || own.payments.back().mark != quota.mark()) own.payments.push_back({quota.mark(), 0});
      own.payments.back().units += paid;
      int64_t& of_period = quota.books().NoteOf(quota.mark()).paid;
      of_period = SaturatingAdd(of_period, paid);
    }
    own.stopped_ms = std::max(own.stopped_ms, given.stopped_ms);
    quota.NoteChange(own, own.stopped_ms == 0 && (was_live || own.until_ms == 0));
  }

  const CopySource& source_;
  const CopiedKey& from_;
  Limiter& limiter_;
  const Key& key_;
  const Operation& operation_;
  std::span<int64_t> omitted_;
};

}  // namespace

bool IsSound(const CopySource& source) {
  return static_cast<size_t>(source.algorithm) < AllAlgorithms().size() && source.read_ms > 0 &&
         source.read_ms <= kMaxTimeMs;
}

bool CopyKey(const CopySource& source, std::string_view record, const CopyTarget& target, std::span<int64_t> omitted) {
  const std::optional<CopiedKey> from = Unpack<CopiedKey>(record);
  if (!from || !IsSound(*from)) return false;
  Account account(target.limiter, target.key, target.operation);
  const SideRecord stored = account.CopyNotes();
  auto notes = Unpack<std::vector<CopyNote>>(stored.bytes).value_or(std::vector<CopyNote>());
  // Only an edited dump has such notes.
  std::erase_if(notes, [](const CopyNote& note) { return !IsSound(note); });
  const auto name_hash = static_cast<uint32_t>(HashKey(source.name, 0).hash);
  auto note = std::ranges::find(notes, name_hash, &CopyNote::source);
  if (note == notes.end()) note = notes.insert(notes.begin(), {name_hash});

  KeyCopy copy(source, *from, target, omitted);
  copy.Run(*note);
  int64_t lasts_ms = note->terms != KeyTerms() ? kTermsNoteMs : 0;
  if (!note->grants.empty()) lasts_ms = kGrantMemoryMs;
  const int64_t until_us = copy.OwnTimeUs(std::max(from->idle_ms, source.read_ms + lasts_ms) + kNoteMarginMs);
  notes.resize(std::min(notes.size(), kMostSourcesPerKey));
  account.Record(
      {.kind = SideRecord::Kind::kCopyNotes, .until_us = std::max(until_us, stored.until_us), .bytes = Pack(notes)});
  return true;
}

}  // namespace hotkv
