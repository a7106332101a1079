// A server's events. Each database has one log, which belongs to no key: so it needs no slot, and a cursor has to know
// only the servers. It is saved beside the keys, and its updates are replicated with the effects that cause them.
#pragma once

#include "daemon/commands/call.h"
#include "daemon/valkey_module/engine.h"
#include "daemon/valkey_module/limiter_clock.h"
#include "limiter/events/event_log.h"

namespace hotkv::valkey {

struct ClockedLog {
  // It believes the system's clock as far as a limiter does.
  Now ReadClock() { return clock.Read(ReadMachineClocks(), /*replica=*/false).now; }

  EventLog log{EventLog::Host::kModule};
  LimiterClock clock{};
};

// The selected database's log during one command.
class DatabaseEvents final : public Fetched {
 public:
  explicit DatabaseEvents(engine::Context* context);

  EventLog& log() const { return own_.log; }
  Now ReadClock() const { return own_.ReadClock(); }
  FoundEvents EventsFor(const EventQuery& query) const override;
  bool is_replica() const;
  void Publish() const {
    if (log().has_changes()) SendUpdate();
  }

 private:
  void SendUpdate() const;

  engine::Context* context_;
  ClockedLog& own_;
};

// The handlers of FRONT.EVENTS and FRONT.REFUSED.
void RunEventSearch(const Call& call);
void RunRefused(const Call& call);

inline constexpr const char* kEventUpdateCommand = "RATELIMIT.APPLYEVENTS";
// For an update that a primary has sent. Each shard keeps its own events, and those of another would take their place.
bool HasComeWithSlot(engine::Context* context, std::string_view key);
[[nodiscard]] bool ApplyEventUpdate(engine::Context* context, std::string_view update);

bool RegisterEventSettings(engine::Context* context);
// Closes the minute, and throws old events away. For each tick.
void TendEvents(engine::Context* context);

// Has the logs saved in the RDB, unless events are turned off.
void AddEventCallbacks(engine::TypeCallbacks& callbacks);
// For an AOF without an RDB at its start. Only the first call of the engine's forked child writes.
void RewriteEvents(engine::Stream* stream);

// These follow what the engine does to its databases.
void FlushEvents(int database);
void SwapEvents(int first, int second);
// With repl-diskless-load swapdb. The numbers are the engine's.
enum class SideLoad : uint8_t { kStarted, kAborted, kCompleted };
void FollowSideLoad(SideLoad step);

}  // namespace hotkv::valkey
