// A limiter as one of the engine's data types: how it is stored, copied, measured and freed.
#pragma once

#include <memory>

#include "daemon/valkey_module/engine.h"
#include "daemon/valkey_module/value.h"

namespace hotkv::module {

inline constexpr const char* kEffectCommand = "RATELIMIT.APPLY";
inline constexpr const char* kWrongType = "WRONGTYPE Operation against a key holding the wrong kind of value";

// Also follows the events that move values between names and databases.
[[nodiscard]] bool RegisterValueType(engine::Context* context);

struct Lookup {
  Value* value = nullptr;
  // The key holds something other than a limiter.
  bool wrong_type = false;
};
// In the selected database. The value lasts until its key is deleted.
Lookup LookUp(engine::Context* context, engine::String* name, int open_mode);

// The name is free, and the value has a limiter.
Value& Store(engine::Context* context, engine::String* name, std::unique_ptr<Value> value);
// A big value is freed on another thread.
void Unlink(engine::Context* context, engine::String* name);

// Sends an effect to the replicas and the AOF.
void Replicate(engine::Context* context, engine::String* name, const Value& value, const Stamp& stamp,
               ChangeLog& changes);

}  // namespace hotkv::module
