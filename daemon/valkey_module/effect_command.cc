#include "daemon/valkey_module/effect_command.h"

#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "daemon/valkey_module/engine_reply.h"
#include "daemon/valkey_module/server_events.h"
#include "daemon/valkey_module/value_type.h"
#include "limiter/base/text.h"

namespace hotkv::valkey {
namespace {

using engine::api;

// Valkey's atomic slot migration also sends effects, from the primary that gives up the slot.
bool IsFromPrimary(engine::Context* context) {
  return (api.context_flags(context) & engine::kSentByPrimary) != 0 ||
         (api.must_obey_client != nullptr && api.must_obey_client(context) != 0);
}

std::optional<EffectFault> ApplyToKey(engine::Context* context, engine::String* name, std::string_view effect,
                                      Value::Source source) {
  const Lookup found = LookUp(context, name, engine::kOpenToWrite);
  if (found.wrong_type) return EffectFault{"its key holds another type", /*limiter_is_missing=*/true};
  const auto apply = [&](Value& value) {
    value.set_importing(source == Value::Source::kPrimary && (api.context_flags(context) & engine::kIsReplica) == 0);
    return value.Apply(engine::View(name), effect, source);
  };
  if (found.value != nullptr) return apply(*found.value);
  auto value = std::make_unique<Value>();
  std::optional<EffectFault> fault = apply(*value);
  if (!fault) Store(context, name, std::move(value));
  return fault;
}

void RunEffect(engine::Context* context, engine::String* name, std::string_view effect, Reply& reply) {
  const bool from_aof = api.client_id(context) == engine::kAofClientId;
  if (!from_aof && !IsFromPrimary(context)) {
    reply.Error("ERR RATELIMIT.APPLY is internal: only a primary or the AOF may send it");
    return;
  }
  const auto fault = ApplyToKey(context, name, effect, from_aof ? Value::Source::kStorage : Value::Source::kPrimary);
  if (!fault) {
    api.replicate_as_received(context);
    api.signal_change(context, name);
    reply.Ok();
    return;
  }
  const std::string message = "cannot apply a change to limiter " + Quoted(engine::View(name)) + ": " + fault->message;
  // A replica logs the error. While loading, the engine would ignore it, and its next rewrite would lose the data.
  if (from_aof && !fault->limiter_is_missing) {
    engine::Warn(("the AOF is refused: " + message).c_str());
    std::_Exit(EXIT_FAILURE);
  }
  reply.Error("ERR " + message);
}

}  // namespace

int RunEffectCommand(engine::Context* context, engine::String** words, int /*count*/) {
  EngineReply reply(context);
  if (!engine::Guarded([&] { RunEffect(context, words[1], engine::View(words[2]), reply); })) reply.Abandon();
  return engine::kOk;
}

int RunEventUpdateCommand(engine::Context* context, engine::String** words, int /*count*/) {
  EngineReply reply(context);
  const auto run = [&] {
    const bool from_aof = api.client_id(context) == engine::kAofClientId;
    if (!from_aof && !IsFromPrimary(context))
      return reply.Error("ERR RATELIMIT.APPLYEVENTS is internal: only a primary or the AOF may send it");
    if (!from_aof && HasComeWithSlot(context, engine::View(words[1]))) return reply.Ok();
    if (!ApplyEventUpdate(context, engine::View(words[2]))) return reply.Error("ERR the events are damaged");
    api.replicate_as_received(context);
    reply.Ok();
  };
  if (!engine::Guarded(run)) reply.Abandon();
  return engine::kOk;
}

}  // namespace hotkv::valkey
