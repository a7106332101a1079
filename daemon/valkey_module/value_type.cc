#include "daemon/valkey_module/value_type.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "daemon/valkey_module/directory.h"
#include "daemon/valkey_module/server_events.h"
#include "limiter/base/text.h"

namespace hotkv::valkey {
namespace {

using engine::api;

engine::Type* value_type = nullptr;
bool loading_from_disk = false;
bool loading_beside_old_data = false;

// Callbacks that do not change a limiter get it as const, but reading its clock is not.
Value& ValueAt(const void* value) { return *static_cast<Value*>(const_cast<void*>(value)); }

bool IsReplica() { return (api.context_flags(nullptr) & engine::kIsReplica) != 0; }

void WriteValue(Value& value, const std::function<void(std::string_view)>& take) {
  WriteWholeLimiter(value.limiter(), value.clock().Read(ReadMachineClocks(), IsReplica()), take);
}

[[noreturn]] void RefuseToLoad(std::string_view name, const std::string& cause) {
  throw std::runtime_error("cannot load limiter " + Quoted(name) + ": " + cause);
}

std::unique_ptr<Value> ReadValue(engine::Stream* stream, int format) {
  const std::string_view name = engine::View(api.name_of_stream(stream));
  if (format > kEffectFormat) RefuseToLoad(name, NewerFormatMessage(static_cast<uint64_t>(format)));
  const auto source = IsReplica() && !loading_from_disk ? Value::Source::kPrimary : Value::Source::kStorage;
  auto value = std::make_unique<Value>();
  for (bool first = true;; first = false) {
    size_t size = 0;
    const std::unique_ptr<char, void (*)(void*)> effect(api.load_bytes(stream, &size), api.free);
    if (!effect) RefuseToLoad(name, "the data is cut short");
    if (size == 0 && !first) return value;
    if (const auto fault = value->Apply(name, {effect.get(), size}, source)) RefuseToLoad(name, fault->message);
  }
}

void* LoadValue(engine::Stream* stream, int format) {
  Value* loaded = nullptr;
  engine::Guarded([&] {
    std::unique_ptr<Value> value = ReadValue(stream, format);
    if (loading_beside_old_data) {
      TheDirectory().Stage(*value, api.database_of_stream(stream));
    } else {
      TheDirectory().Add(*value, api.database_of_stream(stream));
    }
    if (!loading_from_disk && !IsReplica()) TheDirectory().MarkTimeAsOwed(*value);
    loaded = value.release();
  });
  return loaded;
}

// A save has no way to fail. One that lacks the end mark at least cannot be taken for whole.
void SaveValue(engine::Stream* stream, void* value) {
  engine::Guarded([&] {
    WriteValue(ValueAt(value),
               [stream](std::string_view effect) { api.save_bytes(stream, effect.data(), effect.size()); });
    api.save_bytes(stream, "", 0);
  });
}

void RewriteValue(engine::Stream* stream, engine::String* name, void* value) {
  const bool written = engine::Guarded([&] {
    WriteValue(ValueAt(value), [&](std::string_view effect) {
      api.emit_command(stream, kEffectCommand, "sb", name, effect.data(), effect.size());
    });
    RewriteEvents(stream);
  });
  // This is the engine's forked child, and its failure keeps the old AOF in use.
  if (!written) std::_Exit(EXIT_FAILURE);
}

void* CopyValue(engine::KeySite* site, const void* original) {
  Value* copied = nullptr;
  engine::Guarded([&] {
    const std::string_view name = engine::View(api.target_name_of_site(site));
    auto copy = std::make_unique<Value>();
    WriteValue(ValueAt(original), [&](std::string_view effect) {
      if (const auto fault = copy->Apply(name, effect, Value::Source::kStorage)) RefuseToLoad(name, fault->message);
    });
    copy->clock() = ValueAt(original).clock();
    TheDirectory().Add(*copy, api.target_database_of_site(site));
    copied = copy.release();
  });
  return copied;
}

size_t MeasureValue(const void* value) { return sizeof(Value) + ValueAt(value).limiter().memory_bytes(); }

// The engine frees in the background when this is above 64.
size_t CountFreeEffort(engine::String* /*name*/, const void* value) {
  if (!ValueAt(value).has_limiter()) return 1;
  const Limiter& limiter = ValueAt(value).limiter();
  return 1 + limiter.entry_count() + limiter.overrides().size();
}

void FreeValue(void* value) { delete static_cast<Value*>(value); }

// RENAME and MOVE come here too. Only key events would tell where the value goes, and on Valkey 9.1 a module that
// watches them leaves every client in the wrong database after MOVE or COPY. So the value is looked for later.
void UnlinkValue(engine::KeySite* /*site*/, const void* value) {
  engine::Guarded([value] { TheDirectory().MarkUnlinked(ValueAt(value)); });
}

// Null unless the key holds a limiter.
Value* ValueOfKey(engine::Context* context, engine::String* name, engine::KeyHandle* key) {
  if (api.type_of_key(key) != value_type) return nullptr;
  auto* value = static_cast<Value*>(api.value_of_key(key));
  if (value->unlinked()) {
    engine::Guarded([&] {
      value->Rename(engine::View(name));
      TheDirectory().Add(*value, api.selected_database(context));
      if (!IsReplica()) TheDirectory().MarkTimeAsOwed(*value);
    });
  }
  return value;
}

// A flush frees values without unlinking them, and maybe much later.
void OnFlush(engine::Context* /*context*/, engine::Event /*event*/, uint64_t step, void* data) {
  constexpr uint64_t kStarting = 0;
  struct Flush {
    uint64_t layout_version;
    int32_t synchronous;
    int32_t database;
  };
  if (step != kStarting) return;
  const int database = static_cast<const Flush*>(data)->database;
  TheDirectory().RemoveDatabase(database);
  FlushEvents(database);
}

void OnSwap(engine::Context* /*context*/, engine::Event /*event*/, uint64_t /*step*/, void* data) {
  struct Swap {
    uint64_t layout_version;
    int32_t first;
    int32_t second;
  };
  const auto* swap = static_cast<const Swap*>(data);
  TheDirectory().SwapDatabases(swap->first, swap->second);
  SwapEvents(swap->first, swap->second);
}

void OnLoading(engine::Context* /*context*/, engine::Event /*event*/, uint64_t step, void* /*data*/) {
  constexpr uint64_t kRdbStarting = 0;
  constexpr uint64_t kAofStarting = 1;
  loading_from_disk = step == kRdbStarting || step == kAofStarting;
}

// The engine frees the data that it does not keep in the background, and tells of no flush.
void OnLoadBesideOldData(engine::Context* /*context*/, engine::Event /*event*/, uint64_t step, void* /*data*/) {
  constexpr uint64_t kStarted = 0;
  constexpr uint64_t kAborted = 1;
  constexpr uint64_t kCompleted = 2;
  loading_beside_old_data = step == kStarted;
  if (step == kAborted) TheDirectory().RemoveStaged();
  if (step == kCompleted) TheDirectory().ReplaceWithStaged();
  FollowSideLoad(static_cast<SideLoad>(step));
}

}  // namespace

bool RegisterValueType(engine::Context* context) {
  constexpr engine::Event kFlushEvent = {2};
  constexpr engine::Event kLoadingEvent = {3};
  constexpr engine::Event kSwapEvent = {11};
  constexpr engine::Event kAsyncLoadEvent = {14};
  engine::TypeCallbacks callbacks = {.load = LoadValue,
                                     .save = SaveValue,
                                     .rewrite = RewriteValue,
                                     .memory_usage = MeasureValue,
                                     .free = FreeValue,
                                     .free_effort = CountFreeEffort,
                                     .unlink_at = UnlinkValue,
                                     .copy_at = CopyValue};
  AddEventCallbacks(callbacks);
  value_type = api.create_type(context, kTypeName, kEffectFormat, &callbacks);
  return value_type != nullptr && api.watch_event(context, kFlushEvent, OnFlush) == engine::kOk &&
         api.watch_event(context, kLoadingEvent, OnLoading) == engine::kOk &&
         api.watch_event(context, kSwapEvent, OnSwap) == engine::kOk &&
         api.watch_event(context, kAsyncLoadEvent, OnLoadBesideOldData) == engine::kOk;
}

Lookup LookUp(engine::Context* context, engine::String* name, int open_mode) {
  engine::KeyHandle* key = api.open_key(context, name, open_mode);
  if (key == nullptr) return {};
  Value* value = ValueOfKey(context, name, key);
  const Lookup found = {.value = value, .wrong_type = value == nullptr && api.kind_of_key(key) != engine::kKeyIsAbsent};
  api.close_key(key);
  return found;
}

void FindMovedValues(engine::Context* context) {
  const auto visit = [](engine::Context* scanning, engine::String* name, engine::KeyHandle* key, void* /*data*/) {
    ValueOfKey(scanning, name, key);
  };
  Directory& directory = TheDirectory();
  const int selected = api.selected_database(context);
  for (int database = 0; directory.AnyUnlinked() && api.select_database(context, database) == engine::kOk; ++database) {
    engine::ScanCursor* cursor = api.start_scan();
    while (directory.AnyUnlinked() && api.scan(context, cursor, visit, nullptr) != 0) {
    }
    api.end_scan(cursor);
  }
  api.select_database(context, selected);
  directory.RemoveUnlinked();  // These are waiting to be freed.
}

Value& Store(engine::Context* context, engine::String* name, std::unique_ptr<Value> value) {
  TheDirectory().Add(*value, api.selected_database(context));
  Value* stored = value.release();
  engine::KeyHandle* key = api.open_key(context, name, engine::kOpenToWrite);
  api.set_value(key, value_type, stored);
  api.close_key(key);
  return *stored;
}

void DropKey(engine::Context* context, engine::String* name) {
  engine::KeyHandle* key = api.open_key(context, name, engine::kOpenToWrite);
  TheDirectory().Remove(ValueAt(api.value_of_key(key)));
  api.unlink_key(key);
  api.close_key(key);
  api.replicate(context, "UNLINK", "s", name);
  api.signal_change(context, name);
}

// Not by a call of RENAME, which a slot on the move would refuse.
void MoveValue(engine::Context* context, engine::String* from, engine::String* to) {
  auto placeholder = std::make_unique<Value>();
  void* taken = nullptr;
  engine::KeyHandle* key = api.open_key(context, from, engine::kOpenToWrite);
  api.replace_value(key, value_type, placeholder.release(), &taken);
  api.unlink_key(key);
  api.close_key(key);
  Store(context, to, std::unique_ptr<Value>(static_cast<Value*>(taken))).Rename(engine::View(to));
  api.replicate(context, "RENAME", "ss", from, to);
  api.replicate(context, "PERSIST", "s", to);
}

void ExpireKey(engine::Context* context, engine::String* name, long long ms) {
  engine::KeyHandle* key = api.open_key(context, name, engine::kOpenToWrite);
  api.set_expiry(key, ms);
  api.close_key(key);
  api.replicate(context, "PEXPIRE", "sl", name, ms);
}

void Replicate(engine::Context* context, engine::String* name, Value& value, const Stamp& stamp, ChangeLog& changes) {
  constexpr size_t kKeptBytes = 65536;
  static ByteBuffer effect;
  WriteEffect(value.limiter(), stamp, changes, value.told(), effect);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
  api.replicate(context, kEffectCommand, "sb", name, effect.view().data(), effect.size());
  if (effect.capacity() > kKeptBytes) effect = ByteBuffer();
}

}  // namespace hotkv::valkey
