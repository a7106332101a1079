#include "daemon/valkey_module/server_events.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "daemon/commands/checks.h"
#include "daemon/commands/front_messages.h"
#include "daemon/valkey_module/directory.h"
#include "daemon/valkey_module/front_commands.h"
#include "limiter/time/moment.h"

namespace hotkv::valkey {
namespace {

using engine::api;
// By database.
using EventLogs = std::map<int, ClockedLog>;

// An update names this key and never touches it. Valkey 9 may abort a slot's move at a command without any key.
// A move takes along the updates that name its slot, and those of a rewrite, and the target passes them on to its
// replicas. So the key ends in what an update comes from: its shard, or a rewrite.
constexpr std::string_view kUpdateKey = "{hotkv-events}";
constexpr const char* kRewriteKey = "{hotkv-events}rewrite";

EventLogs event_logs;
// What a replica loads while it serves the old data.
std::unique_ptr<EventLogs> staged_event_logs;
long long event_retention_seconds = EventRetention().age_ms / 1000;
long long event_max_bytes = EventRetention().bytes;
// The engine was told at the start that there are none to save, and cannot be told otherwise.
bool events_stay_off = false;
// As the server last told it; 0 if it has none.
int64_t server_max_memory = 0;

EventRetention CurrentRetention() {
  // History must not take the room of the keys.
  constexpr int64_t kShareOfMemory = 10;
  const int64_t share = server_max_memory > 0 ? std::max<int64_t>(1, server_max_memory / kShareOfMemory) : kMaxInteger;
  return {.age_ms = event_retention_seconds * 1000, .bytes = std::min<int64_t>(event_max_bytes, share)};
}

ClockedLog& LogIn(EventLogs& logs, int database) {
  const auto [at, is_new] = logs.try_emplace(database);
  ClockedLog& own = at->second;
  if (is_new) {
    own.log.Start({});
    own.log.set_retention(CurrentRetention());
    own.clock.Start(ReadMachineClocks());
  }
  return own;
}

// The engine aborts if anything is replicated during a pause.
bool MayMakeEvents(engine::Context* context) {
  return (api.context_flags(context) & engine::kIsReplica) == 0 && api.writes_are_paused() == 0;
}

// It names no shard in an engine that is too old to move a slot so.
std::string UpdateKeyOfShard(engine::Context* context) {
  std::string key(kUpdateKey);
  if (api.must_obey_client == nullptr || (api.context_flags(context) & engine::kIsInCluster) == 0) return key;
  const std::unique_ptr<engine::Result, void (*)(engine::Result*)> result(
      api.call(context, "CLUSTER", "c", "MYSHARDID"), api.free_result);
  if (!result || api.kind_of_result(result.get()) != engine::kResultIsString) return key;
  size_t size = 0;
  const char* shard = api.result_bytes(result.get(), &size);
  return key.append(shard, size);
}

int64_t ReadMaxMemory(engine::Context* context) {
  engine::ServerInfo* info = api.read_info(context, "memory");
  const int64_t bytes = api.number_in_info(info, "maxmemory", nullptr);
  api.free_info(context, info);
  return bytes;
}

// Each update follows its database's number, and an empty string ends them.
void SaveEvents(engine::Stream* stream, int /*when*/) {
  engine::Guarded([stream] {
    for (const auto& [database, own] : event_logs) {
      own.log.WriteWhole([stream, number = database](std::string_view update) {
        ByteBuffer out;
        out.AppendVarint(static_cast<uint64_t>(number));
        out.Append(update);
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
        api.save_bytes(stream, out.view().data(), out.size());
      });
    }
    api.save_bytes(stream, "", 0);
  });
}

// An RDB that has nothing of this module can be loaded without it.
void SaveEventsIfAny(engine::Stream* stream, int when) {
  if (std::ranges::any_of(event_logs, [](const auto& of) { return !of.second.log.empty(); })) SaveEvents(stream, when);
}

int LoadEvents(engine::Stream* stream, int format, int /*when*/) {
  bool is_whole = false;
  engine::Guarded([&] {
    for (bool is_sound = format <= kEffectFormat; is_sound && !is_whole;) {
      size_t size = 0;
      const std::unique_ptr<char, void (*)(void*)> bytes(api.load_bytes(stream, &size), api.free);
      is_whole = bytes && size == 0;
      ByteReader in({bytes.get(), bytes ? size : 0});
      const auto database = static_cast<int>(in.AtMost(INT32_MAX));
      is_sound =
          in.ok() &&
          LogIn(staged_event_logs ? *staged_event_logs : event_logs, database).log.Apply(in.Bytes(in.remaining()));
    }
  });
  if (!is_whole)
    engine::Warn(format > kEffectFormat ? NewerFormatMessage(static_cast<uint64_t>(format)).c_str()
                                        : "the events are damaged");
  return is_whole ? engine::kOk : engine::kFailed;
}

}  // namespace

DatabaseEvents::DatabaseEvents(engine::Context* context)
    : context_(context), own_(LogIn(event_logs, api.selected_database(context))) {}

bool DatabaseEvents::is_replica() const { return (api.context_flags(context_) & engine::kIsReplica) != 0; }

FoundEvents DatabaseEvents::EventsFor(const EventQuery& query) const {
  const Now now = ReadClock();
  if (MayMakeEvents(context_)) log().Advance(now);
  log().Trim(now);
  FoundEvents found;
  if (log().index().epoch == 0) return found;
  for (const EventStream stream : kEventStreams) {
    StreamSearch search(query, log().index(), stream);
    const EventLog::Blocks& blocks = log().blocks(stream);
    auto block = std::ranges::upper_bound(blocks, search.from(), {}, &EventBlock::last);
    while (block != blocks.end() && search.wants_more() && search.Take(block->last, block->bytes)) ++block;
    found.pages.push_back(search.Finish(log().index()));
  }
  return found;
}

void DatabaseEvents::SendUpdate() const {
  const std::string update = log().TakeUpdate();
  if (update.empty()) return;
  api.replicate(context_, kEventUpdateCommand, "cb", UpdateKeyOfShard(context_).c_str(), update.data(), update.size());
}

void RunEventSearch(const Call& call) {
  const std::optional<EventQuery> query = Unpack<EventQuery>(call.arguments[1]);
  const bool is_valid = query && query->count > 0 && query->count <= EventQuery::kMostEvents && query->since_ms >= 0 &&
                        query->since_ms <= kLastMomentMs && query->prefix && FindPrefixFault(*query->prefix).empty();
  const auto& events = dynamic_cast<const DatabaseEvents&>(*call.fetched);
  // It may be behind, and its daemon would take that for a loss.
  if (!Require(call, is_valid, kBadMessage) || !Require(call, !events.is_replica(), "READONLY the server is a replica"))
    return;
  call.reply.Bulk(Pack(events.EventsFor(*query).pages));
}

void RunRefused(const Call& call) {
  const auto visit = [&call](const auto& take) {
    ByteReader in(call.arguments[2]);
    while (!in.empty()) {
      const Event sum = ReadEvent(in);
      if (sum.type != EventType::kDenied) in.Fail();
      take(sum);
    }
    return in.ok();
  };
  if (!Require(call, visit([](const Event& /*sum*/) {}), kBadMessage)) return;
  const auto& events = dynamic_cast<const DatabaseEvents&>(*call.fetched);
  const Now now = events.ReadClock();
  visit([&](Event sum) {
    const std::string name = std::string(call.arguments[1]).append(sum.limiter);
    sum.limiter = name;
    events.log().Merge(sum, now);
  });
  call.reply.Ok();
}

bool HasComeWithSlot(engine::Context* context, std::string_view key) {
  if ((api.context_flags(context) & engine::kIsReplica) == 0 || key == kRewriteKey) return true;
  const std::string own = UpdateKeyOfShard(context);
  return key != own && key != kUpdateKey && own != kUpdateKey;
}

bool ApplyEventUpdate(engine::Context* context, std::string_view update) {
  return DatabaseEvents(context).log().Apply(update);
}

bool RegisterEventSettings(engine::Context* context) {
  constexpr unsigned kTakesUnitsOfMemory = 1 << 7;
  const auto get = [](const char* /*name*/, void* setting) { return *static_cast<long long*>(setting); };
  const auto set = [](const char* /*name*/, long long value, void* setting, engine::String** error) {
    if (events_stay_off && setting == &event_max_bytes && value != 0) {
      constexpr std::string_view kError = "only a restart turns events on";
      *error = api.create_string(nullptr, kError.data(), kError.size());
      return engine::kFailed;
    }
    *static_cast<long long*>(setting) = value;
    for (auto& [database, own] : event_logs) own.log.set_retention(CurrentRetention());
    return engine::kOk;
  };
  return api.add_number_setting(context, "events-retention-seconds", event_retention_seconds, 0, 60,
                                kMaxWindowMs / 1000, get, set, nullptr, &event_retention_seconds) == engine::kOk &&
         api.add_number_setting(context, "events-max-size", event_max_bytes, kTakesUnitsOfMemory, 0, kMaxInteger, get,
                                set, nullptr, &event_max_bytes) == engine::kOk;
}

void TendEvents(engine::Context* context) {
  constexpr int kTicksPerLook = 10;
  static int ticks = 0;
  if (ticks == 0) server_max_memory = ReadMaxMemory(context);
  ticks = (ticks + 1) % kTicksPerLook;
  for (auto& [database, own] : event_logs) {
    const Now now = own.ReadClock();
    own.log.set_retention(CurrentRetention());
    own.log.Trim(now);
    if (!MayMakeEvents(context)) continue;
    own.log.Advance(now);
    own.log.ShareSums();
    if (api.select_database(context, database) == engine::kOk) DatabaseEvents(context).Publish();
  }
}

void AddEventCallbacks(engine::TypeCallbacks& callbacks) {
  constexpr int kAfterTheKeys = 1 << 1;
  callbacks.aux_load = LoadEvents;
  events_stay_off = event_max_bytes == 0;
  if (events_stay_off) return;
  callbacks.aux_save = SaveEvents;
  callbacks.aux_save_if_any = SaveEventsIfAny;
  callbacks.aux_triggers = kAfterTheKeys;
}

void RewriteEvents(engine::Stream* stream) {
  const auto found = event_logs.find(api.database_of_stream(stream));
  if (found == event_logs.end()) return;
  event_logs.extract(found).mapped().log.WriteWhole([stream](std::string_view update) {
    api.emit_command(stream, kEventUpdateCommand, "cb", kRewriteKey, update.data(), update.size());
  });
}

void FlushEvents(int database) {
  std::erase_if(event_logs,
                [database](const auto& of) { return database == Directory::kEveryDatabase || of.first == database; });
}

void SwapEvents(int first, int second) {
  auto of_first = event_logs.extract(first);
  auto of_second = event_logs.extract(second);
  if (of_first) of_first.key() = second;
  if (of_second) of_second.key() = first;
  event_logs.insert(std::move(of_first));
  event_logs.insert(std::move(of_second));
}

void FollowSideLoad(SideLoad step) {
  if (step == SideLoad::kCompleted && staged_event_logs) event_logs = std::move(*staged_event_logs);
  staged_event_logs = step == SideLoad::kStarted ? std::make_unique<EventLogs>() : nullptr;
}

}  // namespace hotkv::valkey
