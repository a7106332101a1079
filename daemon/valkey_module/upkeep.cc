#include "daemon/valkey_module/upkeep.h"

#include <memory>
#include <vector>

#include "daemon/valkey_module/directory.h"
#include "daemon/valkey_module/value_type.h"
#include "limiter/sweeper.h"

namespace hotkv::valkey {
namespace {

using engine::api;

Sweeper sweeper;
bool timer_is_set = false;

// A replica sweeps by itself, so none of this is replicated. True if more is waiting.
bool Sweep(bool replica) {
  const Now machine = ReadMachineClocks();
  const auto limiters = [&](uint64_t first_place, const Sweeper::Visitor& visit) {
    ChangeLog unused;
    return TheDirectory().Visit(first_place, [&](uintptr_t place, Value& value) {
      return visit(place, value.limiter(), {value.clock().Read(machine, replica).now, unused});
    });
  };
  return sweeper.Step(limiters, machine.steady_us);
}

// Sends effects that change nothing, for the sake of their stamps. True if more may be waiting.
bool SendOwedTimes(engine::Context* context) {
  constexpr size_t kPerSlice = 256;
  const std::vector<Directory::Place> places = TheDirectory().TakeOwedTimes(kPerSlice);
  for (const Directory::Place& place : places) {
    const auto free_name = [](engine::String* name) { api.free_string(nullptr, name); };
    const std::unique_ptr<engine::String, decltype(free_name)> name(
        api.create_string(nullptr, place.name.data(), place.name.size()));
    api.select_database(context, place.database);
    if (Value* value = LookUp(context, name.get(), engine::kOpenToWrite).value) {
      ChangeLog none;
      Replicate(context, name.get(), *value, value->clock().Read(ReadMachineClocks(), /*replica=*/false), none);
    }
  }
  return places.size() == kPerSlice;
}

void OnTimer(engine::Context* context, void* data);

void RunSlice(engine::Context* context) {
  const int flags = api.context_flags(context);
  if ((flags & engine::kIsLoading) != 0) return;
  const bool replica = (flags & engine::kIsReplica) != 0;
  bool more = false;
  engine::Guarded([&] {
    more = Sweep(replica);
    // The engine aborts if anything is replicated during a pause, as in a planned failover.
    if (!replica && api.writes_are_paused() == 0) more |= SendOwedTimes(context);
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
