#include "daemon/service/store/cold_claim.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "daemon/commands/events_command.h"
#include "daemon/commands/loading/load_messages.h"
#include "daemon/commands/named_keys.h"
#include "storage/layout.h"

namespace hotkv {
namespace {

using enum Fetcher::Outcome;

std::string_view ErrorFor(Fetcher::Outcome outcome) {
  constexpr std::string_view kUnreadableError =
      "MISCONF nothing was done, because a cold key cannot be read from the store";
  static const std::string damaged = fmt::format("{}, which is damaged. {}", kUnreadableError, kColdDamageAdvice);
  if (outcome == kPending) return "MISCONF nothing was done, because the store took too long to read a cold key";
  if (outcome == kNoMemory) return "OOM a cold key cannot come back: memory is full, and the store cannot be written";
  return outcome == kDamaged ? damaged : kUnreadableError;
}

// Passes over what the handler will refuse.
void ForEachKeyOf(const LimiterCommand& command, Arguments arguments, Registry& registry, const auto& use) {
  if (Limiter* limiter = command.key_place == KeyPlace::kSlice ? FindTargetOfSlice(registry, arguments) : nullptr) {
    ForEachInSlice(arguments.back(), [&](std::string_view key, std::string_view /*record*/) {
      use(*limiter, limiter->Hash(key));
      return true;
    });
  }
  ForEachNamedKey(command, arguments, [&](std::string_view name, std::string_view key) {
    Limiter* limiter = registry.Find(name);
    if (limiter != nullptr && key.size() <= kMaxKeyBytes) use(*limiter, limiter->Hash(key));
  });
}

}  // namespace

bool ColdClaim::UseKeysOf(const LimiterCommand& command, Arguments arguments, const Scope& scope) {
  if (command.cluster.routing == Routing::kEvents) return UseEvents(arguments, scope);
  if (!service_.persistence.has_cold_keys()) return true;
  Registry& registry = service_.persistence.registry();
  bool at_hand = true;
  ForEachKeyOf(command, arguments, registry, [&](Limiter& limiter, const Key& key) { at_hand &= Use(limiter, key); });
  if (command.cluster.routing != Routing::kByCursor || command.key_place == KeyPlace::kSlice) return at_hand;
  const Limiter* limiter = registry.Find(arguments[1]);
  const std::optional<uint64_t> cursor = ParseKeysCursor(arguments[2]);
  return limiter == nullptr || !cursor || UseRange(*limiter, *cursor);
}

void ColdClaim::Prepare(const LimiterCommand& command, Arguments arguments) {
  ForEachKeyOf(command, arguments, service_.persistence.registry(), [this](Limiter& limiter, const Key& key) {
    ColdKeys& cold = service_.persistence.cold_keys();
    if (cold.filter().MayBeCold(limiter, key) && !KeyMover(limiter).IsInMemory(key))
      pins_.push_back(cold.fetcher().Fetch(limiter, key));
  });
}

bool ColdClaim::Fetch(Limiter& limiter, const Key& key) {
  ColdKeys& cold = service_.persistence.cold_keys();
  if (!cold.filter().MayBeCold(limiter, key)) return !cold.holds_back_new_keys() || Await(kPending);
  if (!failed_.empty()) {
    if (const auto found = failed_.find(ColdRowKey(limiter.id(), key)); found != failed_.end())
      return Await(found->second);
  }
  if (!Await(pins_.emplace_back(cold.fetcher().Fetch(limiter, key))->outcome)) return false;
  // It may have come back just now.
  KeyMover(limiter).Use(key);
  return true;
}

bool ColdClaim::UseRange(const Limiter& limiter, uint64_t first_hash) {
  if (!limiter.has_cold_rows()) return true;
  std::shared_ptr<const Fetcher::View>& view = views_[{limiter.id(), first_hash}];
  if (!view) view = service_.persistence.cold_keys().fetcher().Look(limiter.id(), first_hash);
  return Await(view->outcome);
}

const ColdRange* ColdClaim::RangeFrom(const Limiter& limiter, uint64_t first_hash) const {
  const auto found = views_.find({limiter.id(), first_hash});
  return found != views_.end() && found->second->outcome == kAtHand ? &found->second->range : nullptr;
}

// One that has waited in vain runs all the same, and its handler gives the error.
bool ColdClaim::UseEvents(Arguments arguments, const Scope& scope) {
  const auto asked = ReadEventQuery(arguments, service_.persistence.registry(), scope);
  const auto* query = std::get_if<EventQuery>(&asked);
  if (query == nullptr || overdue_) return true;
  auto read = std::ranges::find(event_reads_, *query, &EventRead::query);
  if (read == event_reads_.end()) read = event_reads_.insert(read, service_.persistence.SearchEvents(*query));
  return (*read)->done || Await(kPending);
}

FoundEvents ColdClaim::EventsFor(const EventQuery& query) const {
  const auto read = std::ranges::find(event_reads_, query, &EventRead::query);
  if (read == event_reads_.end() || !(*read)->done)
    return {.error = "MISCONF the store took too long to read the events"};
  return (*read)->pages.ok() ? FoundEvents{*(*read)->pages}
                             : FoundEvents{.error = "MISCONF the events cannot be read from the store"};
}

bool ColdClaim::Await(Fetcher::Outcome outcome) {
  if (outcome == kAtHand) return true;
  if (outcome != kPending || overdue_) {
    error_ = ErrorFor(outcome);
    return false;
  }
  has_waited_ = true;
  if (!wait_ends_us_) wait_ends_us_ = deadline_us_.value_or(service_.clock.BootTimeUs() + kSavePatienceUs);
  service_.persistence.cold_waiters().Add(*this, *wait_ends_us_);
  return false;
}

void ColdClaim::ReleaseAll() {
  unlink();
  wait_ends_us_.reset();
  // A transaction may have needed many.
  constexpr size_t kKeptPins = 256;
  pins_.clear();
  if (pins_.capacity() > kKeptPins) pins_.shrink_to_fit();
  first_new_pin_ = 0;
  failed_.clear();
  ForgetReads();
  overdue_ = false;
}

bool ColdClaim::IsReady() const {
  if (service_.persistence.cold_keys().holds_back_new_keys()) return false;
  // The last are read last.
  const auto is_pending = [](const auto& one) { return one->outcome == kPending; };
  return std::none_of(pins_.rbegin(), pins_.rend() - static_cast<ptrdiff_t>(first_new_pin_), is_pending) &&
         std::ranges::none_of(views_, [&](const auto& view) { return is_pending(view.second); }) &&
         std::ranges::all_of(event_reads_, [](const auto& read) { return read->done.load(); });
}

void ColdClaim::OnWake() {
  wait_ends_us_.reset();
  overdue_ = !IsReady();
  for (const auto& pin : std::span(pins_).subspan(std::exchange(first_new_pin_, pins_.size()))) {
    if (pin->outcome != kAtHand && pin->outcome != kPending) failed_.emplace(pin->row_key, pin->outcome);
  }
  waker_();
}

}  // namespace hotkv
