#include "daemon/valkey_module/upkeep.h"

#include <memory>
#include <vector>

#include "daemon/valkey_module/directory.h"
#include "daemon/valkey_module/value_type.h"
#include "limiter/sweeper.h"

namespace hotkv::valkey {
namespace {

using engine::api;

// A round over every shard of every limiter. A replica makes its own, so none of it is replicated.
class SweepRound {
 public:
  // True if more is waiting.
  bool Step(bool replica) {
    const Now machine = ReadMachineClocks();
    if (machine.steady_us < next_round_us_) return false;
    size_t work = 0;
    ChangeLog unused;
    const bool finished = TheDirectory().Visit(cursor_, [&](Value& value) {
      if (&value != current_) hash_ = 0;
      current_ = &value;
      const Operation operation = {value.clock().Read(machine, replica).now, unused};
      do {
        if (work >= Sweeper::kSliceWork) return false;
        const Limiter::Swept swept = value.limiter().SweepShard(hash_, operation);
        work += Sweeper::kWorkPerShard + swept.looked_at;
        hash_ = swept.last_hash + 1;
      } while (hash_ != 0);
      keys_ += value.limiter().keys().size();
      return true;
    });
    if (finished) {
      const int64_t next_round_us = machine.steady_us + Sweeper::RestUs(keys_);
      *this = SweepRound();
      next_round_us_ = next_round_us;
    }
    return !finished;
  }

 private:
  uintptr_t cursor_ = 0;
  // Whose shard `hash_` is in. It may have been freed, and is only compared.
  const Value* current_ = nullptr;
  uint64_t hash_ = 0;
  size_t keys_ = 0;
  int64_t next_round_us_ = 0;
};

SweepRound sweep_round;
bool timer_is_set = false;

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
    more = sweep_round.Step(replica);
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
