// A limiter as one of the engine's data types: how it is stored, copied, measured and freed.
#pragma once

#include <memory>

#include "daemon/valkey_module/engine.h"
#include "daemon/valkey_module/value.h"

namespace hotkv::valkey {

inline constexpr const char* kEffectCommand = "RATELIMIT.APPLY";
inline constexpr const char* kWrongType = "WRONGTYPE Operation against a key holding the wrong kind of value";

// Also follows the events that flush, swap and replace databases.
[[nodiscard]] bool RegisterValueType(engine::Context* context);

struct Lookup {
  Value* value = nullptr;
  // The key holds something other than a limiter.
  bool wrong_type = false;
};
// In the selected database. The value lasts until its key is deleted.
Lookup LookUp(engine::Context* context, engine::String* name, int open_mode);

// Brings the directory up to date. It scans the keys, but only if a value has left its own since the last time.
void FindMovedValues(engine::Context* context);

// The name is free, and the value has a limiter.
Value& Store(engine::Context* context, engine::String* name, std::unique_ptr<Value> value);
// The key holds a limiter. A big one is freed on another thread. This is replicated.
void DropKey(engine::Context* context, engine::String* name);
// Both are replicated too. In the first, `to` is free, and the limiter loses its expiry.
void MoveValue(engine::Context* context, engine::String* from, engine::String* to);
void ExpireKey(engine::Context* context, engine::String* name, long long ms);

// Sends an effect to the replicas and the AOF.
void Replicate(engine::Context* context, engine::String* name, Value& value, const Stamp& stamp, ChangeLog& changes);

}  // namespace hotkv::valkey
