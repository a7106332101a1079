// The module's saved value and its effect command. Each part of the input is an effect, and an update of events.
#include <memory>
#include <tuple>

#include "limiter/events/event_log.h"
#include "limiter/saving/effect.h"
#include "tests/fuzz/limiters.h"
#include "tests/fuzz/target.h"

namespace hotkv::fuzz {
namespace {

MemoryBudget budget;

void ApplyOwn(std::string_view effect, std::unique_ptr<Limiter>& limiter) {
  Stamp stamp;
  const auto fault = ApplyEffect(effect, {.name = "name", .limiter = limiter, .seed = 2, .budget = budget}, stamp);
  Require(!fault, "the module reads what it writes", fault ? fault->message : "");
}

void TryAsEventUpdates(std::string_view input) {
  EventLog primary(EventLog::Host::kModule);
  for (const std::string_view update : SplitParts(input)) std::ignore = primary.Apply(update);
  EventLog replica(EventLog::Host::kModule);
  primary.WriteWhole(
      [&](std::string_view update) { Require(replica.Apply(update), "the module reads its events", ""); });
}

}  // namespace

void TryInput(std::string_view input) {
  TryAsEventUpdates(input);
  std::unique_ptr<Limiter> primary;
  Stamp latest;
  // A limiter has to be safe to use after a fault, too.
  for (const std::string_view effect : SplitParts(input)) {
    Stamp stamp;
    if (!ApplyEffect(effect, {.name = "name", .limiter = primary, .seed = 1, .budget = budget}, stamp)) latest = stamp;
  }
  if (!primary) return;

  ChangeLog changes;
  const Operation operation = {latest.now, changes};
  std::unique_ptr<Limiter> replica;
  WriteWholeLimiter(*primary, latest, [&](std::string_view effect) { ApplyOwn(effect, replica); });
  RequireSame(Portrait(*primary, operation), Portrait(*replica, operation), "a saved value holds the whole limiter");

  Exercise(*primary, operation, /*may_be_damaged=*/true);
  ByteBuffer effect;
  Told told;
  WriteEffect(*primary, latest, changes, told, effect);
  ApplyOwn(effect.view(), replica);
  RequireSame(Portrait(*primary, operation), Portrait(*replica, operation), "a replica follows its primary");
}

}  // namespace hotkv::fuzz
