// The entry point of hotkv-module.so.
#include "daemon/valkey_module/command_registration.h"
#include "daemon/valkey_module/directory.h"
#include "daemon/valkey_module/engine.h"
#include "daemon/valkey_module/key_space.h"
#include "daemon/valkey_module/upkeep.h"
#include "daemon/valkey_module/value_type.h"

namespace hotkv::valkey {
namespace {

using engine::api;

bool StartModule(engine::Context* context, int argument_count) {
  constexpr const char* kName = "hotkv";
  constexpr int kApiVersion = 1;
  // Without the first, a damaged RESTORE payload aborts the server.
  constexpr int kHandlesReadErrors = 1 << 0;
  constexpr int kSignalsItsOwnChanges = 1 << 1;
  // Without this, a replica ignores repl-diskless-load swapdb and loads through its disk.
  constexpr int kHandlesLoadBesideOldData = 1 << 2;
  constexpr int kHandlesAtomicSlotMigration = 1 << 5;

  if (api.is_name_taken(kName) != 0) {
    engine::Warn("the module is already loaded");
    return false;
  }
  api.set_identity(context, kName, HOTKV_VERSION_NUMBER, kApiVersion);
  if (argument_count > 0) {
    engine::Warn("the module takes no arguments: its settings are directives, such as hotkv.max-limiters");
    return false;
  }
  api.set_options(context,
                  kHandlesReadErrors | kSignalsItsOwnChanges | kHandlesLoadBesideOldData | kHandlesAtomicSlotMigration);
  if ((api.context_flags(context) & engine::kEvictsKeys) != 0) {
    engine::Warn("maxmemory-policy is not noeviction, so a full server may delete whole limiters");
  }
  TheDirectory();  // Made now, since the callbacks that remove from it must not throw.
  return RegisterCommands(context) && RegisterSettings(context) && RegisterValueType(context) && StartUpkeep(context);
}

}  // namespace
}  // namespace hotkv::valkey

// NOLINTNEXTLINE(readability-identifier-naming): Valkey and Redis both look for this name.
extern "C" [[gnu::visibility("default")]] int RedisModule_OnLoad(hotkv::engine::Context* context,
                                                                 hotkv::engine::String** /*arguments*/, int count) {
  namespace engine = hotkv::engine;
  bool started = false;
  if (engine::Bind(context)) engine::Guarded([&] { started = hotkv::valkey::StartModule(context, count); });
  return started ? engine::kOk : engine::kFailed;
}
