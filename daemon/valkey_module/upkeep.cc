#include "daemon/valkey_module/upkeep.h"

#include <memory>
#include <vector>

#include "daemon/valkey_module/directory.h"
#include "daemon/valkey_module/server_events.h"
#include "daemon/valkey_module/value_type.h"
#include "limiter/sweeper.h"

namespace hotkv::valkey {
namespace {

using engine::api;

Sweeper sweeper;
bool timer_is_set = false;

// A replica sweeps by itself, so none of this is replicated. True if more is waiting.
bool Sweep(bool replica) {
  const MachineTime machine = ReadMachineClocks();
  const auto limiters = [&](uint64_t first_place, const Sweeper::Visitor& visit) {
    ChangeLog unused;
    return TheDirectory().Visit(first_place, [&](uintptr_t place, Value& value) {
      return visit(place, value.limiter(), {value.clock().Read(machine, replica).now, unused});
    });
  };
  return sweeper.Step(limiters, machine.steady_us);
}

// Calls `use` with the name and the value in that place, if there still is one.
template <typename Use>
void WithValue(engine::Context* context, const Directory::Place& place, Use use) {
  const auto free_name = [](engine::String* name) { api.free_string(nullptr, name); };
  const std::unique_ptr<engine::String, decltype(free_name)> name(
      api.create_string(nullptr, place.name.data(), place.name.size()));
  api.select_database(context, place.database);
  if (Value* value = LookUp(context, name.get(), engine::kOpenToWrite).value) use(name.get(), *value);
}

// Lets `change` work on the value in that place, and replicates what it has logged. If it says true, an effect is
// sent even with nothing logged.
template <typename Change>
void ChangeAndReplicate(engine::Context* context, const Directory::Place& place, Change change) {
  WithValue(context, place, [&](engine::String* name, Value& value) {
    ChangeLog changes;
    const Stamp stamp = value.clock().Read(ReadMachineClocks(), /*replica=*/false);
    if (change(value, Operation{stamp.now, changes}) || changes.has_records())
      Replicate(context, name, value, stamp, changes);
  });
}

// Sends effects that change nothing, for the sake of their stamps. True if more may be waiting.
bool SendOwedTimes(engine::Context* context) {
  constexpr size_t kPerSlice = 256;
  const std::vector<Directory::Place> places = TheDirectory().TakeOwedTimes(kPerSlice);
  for (const Directory::Place& place : places) {
    ChangeAndReplicate(context, place, [](Value& /*value*/, const Operation& /*operation*/) { return true; });
  }
  return places.size() == kPerSlice;
}

void TidyOverrides(engine::Context* context) {
  const auto limiters = [context](uint64_t first_place, const Sweeper::Visitor& visit) {
    bool wants_more = true;
    for (auto next = TheDirectory().FindFrom(first_place); next && wants_more;
         next = TheDirectory().FindFrom(next->first + 1)) {
      ChangeAndReplicate(context, next->second, [&](Value& value, const Operation& operation) {
        // Tidying moves a key to another odometer, and the other primary would go on sending marks on the old one.
        if (!value.importing()) wants_more = visit(next->first, value.limiter(), operation);
        return false;
      });
    }
    return wants_more;
  };
  sweeper.Tidy(limiters, ReadMachineClocks().steady_us);
}

void DropAbandoned(engine::Context* context) {
  for (const uint64_t address : sweeper.TakeAbandoned()) {
    const auto found = TheDirectory().FindFrom(address);
    if (!found || found->first != address) continue;
    WithValue(context, found->second, [context](engine::String* name, Value& value) {
      if (!value.importing() && value.limiter().IsAbandoned()) DropKey(context, name);
    });
  }
}

void OnTimer(engine::Context* context, void* data);

void RunSlice(engine::Context* context) {
  const int flags = api.context_flags(context);
  if ((flags & engine::kIsLoading) != 0) return;
  const bool replica = (flags & engine::kIsReplica) != 0;
  bool more = false;
  engine::Guarded([&] {
    more = Sweep(replica);
    TendEvents(context);
    // The engine aborts if anything is replicated during a pause, as in a planned failover.
    if (replica || api.writes_are_paused() != 0) return;
    more |= SendOwedTimes(context);
    TidyOverrides(context);
    DropAbandoned(context);
  });
  if (more && !timer_is_set) {
    api.start_timer(context, 1, OnTimer, nullptr);
    timer_is_set = true;
  }
}

void OnTimer(engine::Context* context, void* /*data*/) {
  timer_is_set = false;
  RunSlice(context);
}

// The engine's timers go by the wall clock, and stall when it steps back. Its ten ticks a second do not.
void OnTick(engine::Context* context, engine::Event /*event*/, uint64_t /*step*/, void* /*data*/) { RunSlice(context); }

void OnReplicaChange(engine::Context* /*context*/, engine::Event /*event*/, uint64_t step, void* /*data*/) {
  constexpr uint64_t kCameOnline = 0;
  if (step == kCameOnline) engine::Guarded([] { TheDirectory().MarkAllTimesAsOwed(); });
}

}  // namespace

bool StartUpkeep(engine::Context* context) {
  constexpr engine::Event kReplicaEvent = {6};
  constexpr engine::Event kTickEvent = {8};
  return api.watch_event(context, kTickEvent, OnTick) == engine::kOk &&
         api.watch_event(context, kReplicaEvent, OnReplicaChange) == engine::kOk;
}

}  // namespace hotkv::valkey
