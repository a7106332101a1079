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

bool IsSound(const CopyFlow& flow) { return AreWithin(kMaxInteger, flow.added, flow.returned); }

bool IsSound(const CopiedGrant& grant) {
  return IsSound(grant.flow) && !grant.id.empty() && grant.id.size() <= kMaxIdBytes &&
         AreWithin(kMaxInteger, grant.units, grant.spent) && AreWithin(grant.spent, grant.paid) &&
         AreWithin(kMaxTimeMs, grant.until_ms, grant.stopped_ms);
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
         AreSound(note.grants) && IsSound(note.used_flow) && IsSound(note.unpaid_flow);
}

// The units that the source has got from the target since the last copy, as far as the target still has them.
int64_t TakeReturned(CopyFlow& flow, const CopyFlow& reverse, int64_t own_units) {
  const int64_t before = std::exchange(flow.returned, reverse.added);
  // A note that has lapsed begins anew.
  return std::min(own_units, reverse.added - (before <= reverse.added ? before : 0));
}

// Those of the source's new units that did not come from the target.
int64_t TakeNew(CopyFlow& flow, int64_t units, int64_t returned) {
  units = std::max<int64_t>(0, units - returned);
  flow.added = SaturatingAdd(flow.added, units);
  return units;
}

// Takes these units off the oldest charges, and says whether any are left.
bool TakeOffOldest(std::vector<Charge>& charges, int64_t units) {
  for (Charge& charge : charges) {
    const int64_t taken = std::clamp<int64_t>(charge.units, 0, units);
    charge.units -= taken;
    units -= taken;
  }
  return std::ranges::any_of(charges, [](const Charge& charge) { return charge.units > 0; });
}

class KeyCopy {
 public:
  KeyCopy(const CopySource& source, const CopiedKey& from, const CopyTarget& target, std::span<int64_t> omitted)
      : source_(source),
        from_(from),
        reverse_(from.reverse && IsSound(*from.reverse) ? *from.reverse : CopyNote()),
        limiter_(target.limiter),
        key_(target.key),
        operation_(target.operation),
        omitted_(omitted) {}

  // Brings the note up to date with what it carries.
  void Run(CopyNote& note) {
    if (note.instance != source_.instance) ForgetWhatSourceLacks(note.terms);
    CarryAnchor(note);
    CarryPlan(note.terms);
    CarryOverride(note);
    CarryBan(note.terms);
    note.read_ms = note.has_terms() ? source_.read_ms : 0;
    note.instance = note.has_terms() ? source_.instance : 0;
    const int64_t returned = TakeReturned(note.used_flow, reverse_.used_flow, account().Charged());
    const bool has_room = account().HasEntry() || account().MakeRoomForKey(0) == Failure::kNone;
    const bool is_same_kind = facts().rate_in_request == limiter_.facts().rate_in_request;
    int64_t unpaid = 0;
    if (from_.used > 0 && !HasPeriodEnded()) {
      if (!is_same_kind || limiter_.facts().holds_only) {
        Omit(Omission::kUsage);
      } else if (!has_room) {
        Omit(Omission::kNoRoom);
      } else {
        unpaid = CarryUsage(note, returned);
      }
    }
    if (unpaid > 0 || !from_.grants.empty()) CarryBooks(note, unpaid);
  }

  // A moment of the source's steady time in the target's.
  int64_t OwnTimeUs(int64_t source_ms) const {
    return std::clamp<int64_t>(operation_.now.steady_ms() + source_ms - source_.read_ms, 0, kMaxTimeMs) * 1000;
  }

 private:
  struct KnownGrant {
    const CopiedGrant* noted = nullptr;
    CopyFlow reverse{};
    // In the target's books.
    std::optional<size_t> place{};
  };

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

  // A limiter that was dropped and made anew, perhaps by a straggler's ENSURE, has taken nothing from its customers.
  void ForgetWhatSourceLacks(KeyTerms& noted) const {
    const KeyTerms before = noted;
    if (from_.terms.plan.empty() || from_.terms.is_plan_requested) noted.plan.clear();
    if (!from_.terms.limit) {
      noted.limit.reset();
      noted.does_limit_end = false;
    }
    if (from_.terms.anchor_ms == 0) noted.anchor_ms = 0;
    if (from_.terms.bans == 0) noted.bans = 0;
    if (noted != before) Omit(Omission::kRemoval);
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

  void CarryPlan(KeyTerms& noted) const {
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
  }

  void CarryOverride(CopyNote& note) const {
    using Override = std::pair<std::optional<int64_t>, bool>;
    const Override given(from_.terms.limit, from_.terms.does_limit_end);
    const Override noted(std::exchange(note.terms.limit, given.first),
                         std::exchange(note.terms.does_limit_end, given.second));
    const int64_t noted_end_ms = std::exchange(note.limit_ends_ms, from_.limit_ends_ms);
    const OverrideRecord* record = limiter_.OverrideOf(key_, operation_.now.steady_us);
    const Override own = record != nullptr ? Override(record->limit, record->until_us != 0) : Override();
    // One that has run out has not been taken away, and the target's may have been made to last longer.
    if (!given.first && noted.second && noted_end_ms <= source_.read_ms) return;
    const bool has_new_end = given == noted && own == noted && noted_end_ms != from_.limit_ends_ms;
    if (!has_new_end && !TakesOver(noted, given, own)) return;
    LimitEditor(limiter_, operation_)
        .PutOverride(key_, given.first, given.second ? std::max<int64_t>(1, OwnTimeUs(from_.limit_ends_ms)) : 0);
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
  int64_t CarryUsage(CopyNote& note, int64_t returned) const {
    std::vector<Charge> charges;
    int64_t unpaid = 0;
    if (facts().keeps_charges) {
      charges = ChargesSince(note);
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
    if (TakeOffOldest(charges, returned))
      note.used_flow.added = SaturatingAdd(note.used_flow.added, Add(std::move(charges)));
    return unpaid;
  }

  // The last charge that was carried may have grown since, and then it may also have moved to a later time.
  std::vector<Charge> ChargesSince(CopyNote& note) const {
    std::vector<Charge> charges;
    const auto is_new = [&note](Charge one) { return one.time_ms >= note.reached_ms; };
    std::ranges::copy_if(from_.charges, std::back_inserter(charges), is_new);
    const bool is_in_window = note.reached_ms > source_.read_ms - source_.window_ms;
    if (!TakeOffOldest(charges, is_in_window ? note.used : 0)) return {};
    note.reached_ms = from_.charges.back().time_ms;
    note.used = from_.charges.back().units;
    return charges;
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

  // Returns the units that it has added.
  int64_t Add(std::vector<Charge> charges) const {
    Account own = account();
    int64_t units = 0;
    const int64_t room = kMaxInteger - own.Charged();
    for (Charge& charge : charges) {
      charge = {std::max<int64_t>(1, OwnTimeUs(std::min(charge.time_ms, source_.read_ms)) / 1000),
                std::clamp<int64_t>(charge.units, 0, room - units)};
      units += charge.units;
    }
    if (units == 0) return 0;
    if (limiter_.facts().has_periods) {
      own.AddToPeriod(units);
      return units;
    }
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
    return units;
  }

  void CarryBooks(CopyNote& note, int64_t unpaid) const {
    if (!limiter_.facts().has_periods) return Omit(Omission::kGrant, std::ssize(from_.grants));
    Quota quota(limiter_, key_, operation_);
    Books& books = quota.books();
    books.ReadRest();
    std::map<std::string_view, KnownGrant> known;
    int64_t serial = 0;
    for (const CopiedGrant& noted : note.grants) known[noted.id].noted = &noted;
    for (const CopiedGrant& noted : reverse_.grants) known[noted.id].reverse = noted.flow;
    for (size_t place = 0; place < books.grants.size(); ++place) {
      known[books.grants[place].id].place = place;
      serial = std::max(serial, books.grants[place].serial);
    }
    std::vector<CopiedGrant> carried;
    for (const CopiedGrant& given : from_.grants) {
      KnownGrant& grant = known[given.id];
      std::optional<size_t>& place = grant.place;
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
      carried.push_back(CarryGrant(given, grant, books.grants[*place], quota));
    }
    int64_t& own_unpaid = books.NoteOf(quota.mark()).unpaid;
    const int64_t returned = TakeReturned(note.unpaid_flow, reverse_.unpaid_flow, own_unpaid);
    own_unpaid = SaturatingAdd(own_unpaid, TakeNew(note.unpaid_flow, unpaid, returned));
    quota.Save();
    note.grants = std::move(carried);
  }

  // Returns it as it is to be noted.
  CopiedGrant CarryGrant(CopiedGrant given, const KnownGrant& known, Grant& own, Quota& quota) const {
    const CopiedGrant noted = known.noted != nullptr ? *known.noted : CopiedGrant{.units = -1};
    const auto terms_of = [](const auto& grant) { return std::pair(grant.units, grant.until_ms); };
    const bool was_live = own.IsLive(quota.now_ms());
    if (TakesOver(terms_of(noted), terms_of(given), terms_of(own))) std::tie(own.units, own.until_ms) = terms_of(given);
    given.flow = noted.flow;
    given.spent = std::max(given.spent, noted.spent);
    const int64_t returned = TakeReturned(given.flow, known.reverse, own.spent);
    const int64_t spent = std::min(TakeNew(given.flow, given.spent - noted.spent, returned), kMaxInteger - own.spent);
    own.spent += spent;
    if (const int64_t paid = HasPeriodEnded() ? 0 : std::min(spent, given.paid); paid > 0) {
      if (own.payments.empty() || own.payments.back().mark != quota.mark()) own.payments.push_back({quota.mark(), 0});
      own.payments.back().units += paid;
      int64_t& of_period = quota.books().NoteOf(quota.mark()).paid;
      of_period = SaturatingAdd(of_period, paid);
    }
    own.stopped_ms = std::max(own.stopped_ms, given.stopped_ms);
    quota.NoteChange(own, own.stopped_ms == 0 && (was_live || own.until_ms == 0));
    return given;
  }

  const CopySource& source_;
  const CopiedKey& from_;
  const CopyNote reverse_;
  Limiter& limiter_;
  const Key& key_;
  const Operation& operation_;
  std::span<int64_t> omitted_;
};

}  // namespace

bool IsSound(const CopySource& source) {
  return static_cast<size_t>(source.algorithm) < AllAlgorithms().size() && source.read_ms > 0 &&
         AreWithin(kMaxTimeMs, source.read_ms, source.window_ms);
}

bool CopyKey(const CopySource& source, std::string_view record, const CopyTarget& target, std::span<int64_t> omitted) {
  const std::optional<CopiedKey> from = Unpack<CopiedKey>(record);
  if (!from || !IsSound(*from)) return false;
  Account account(target.limiter, target.key, target.operation);
  const SideRecord stored = account.CopyNotes();
  auto notes = Unpack<std::vector<CopyNote>>(stored.bytes).value_or(std::vector<CopyNote>());
  // Only an edited dump has such notes.
  std::erase_if(notes, [](const CopyNote& note) { return !IsSound(note); });
  const uint32_t name_hash = CopyNote::SourceOf(source.name);
  auto note = std::ranges::find(notes, name_hash, &CopyNote::source);
  if (note == notes.end()) note = notes.insert(notes.begin(), {name_hash});

  KeyCopy copy(source, *from, target, omitted);
  copy.Run(*note);
  int64_t lasts_ms = note->has_terms() ? kTermsNoteMs : 0;
  if (!note->grants.empty()) lasts_ms = kGrantMemoryMs;
  const int64_t until_us = copy.OwnTimeUs(std::max(from->idle_ms, source.read_ms + lasts_ms) + kNoteMarginMs);
  notes.resize(std::min(notes.size(), kMostSourcesPerKey));
  account.Record(
      {.kind = SideRecord::Kind::kCopyNotes, .until_us = std::max(until_us, stored.until_us), .bytes = Pack(notes)});
  return true;
}

}  // namespace hotkv
