#include "daemon/valkey_module/engine.h"

namespace hotkv::engine {

bool Bind(Context* context) {
  // A context's first word is the function that finds all the others.
  const auto look_up = *reinterpret_cast<int (**)(const char* name, void* function)>(context);
  const auto want = [look_up](auto& function, const char* name) {
    return look_up(name, static_cast<void*>(&function)) == kOk;
  };
  const char* missing = nullptr;
  const auto need = [&](auto& function, const char* name) {
    if (!want(function, name)) missing = name;
  };

  need(api.set_identity, "RedisModule_SetModuleAttribs");
  need(api.is_name_taken, "RedisModule_IsModuleNameBusy");
  need(api.set_options, "RedisModule_SetModuleOptions");
  need(api.log, "RedisModule_Log");
  need(api.try_allocate, "RedisModule_TryAlloc");
  need(api.free, "RedisModule_Free");

  need(api.create_command, "RedisModule_CreateCommand");
  need(api.find_command, "RedisModule_GetCommand");
  need(api.describe_command, "RedisModule_SetCommandInfo");
  need(api.create_type, "RedisModule_CreateDataType");
  need(api.add_number_setting, "RedisModule_RegisterNumericConfig");
  need(api.load_settings, "RedisModule_LoadConfigs");
  need(api.watch_event, "RedisModule_SubscribeToServerEvent");
  need(api.start_timer, "RedisModule_CreateTimer");

  need(api.context_flags, "RedisModule_GetContextFlags");
  need(api.client_id, "RedisModule_GetClientId");
  need(api.selected_database, "RedisModule_GetSelectedDb");
  need(api.select_database, "RedisModule_SelectDb");
  need(api.writes_are_paused, "RedisModule_AvoidReplicaTraffic");

  need(api.string_bytes, "RedisModule_StringPtrLen");
  need(api.create_string, "RedisModule_CreateString");
  need(api.free_string, "RedisModule_FreeString");

  need(api.open_key, "RedisModule_OpenKey");
  need(api.close_key, "RedisModule_CloseKey");
  need(api.kind_of_key, "RedisModule_KeyType");
  need(api.type_of_key, "RedisModule_ModuleTypeGetType");
  need(api.value_of_key, "RedisModule_ModuleTypeGetValue");
  need(api.set_value, "RedisModule_ModuleTypeSetValue");
  need(api.unlink_key, "RedisModule_UnlinkKey");
  need(api.signal_change, "RedisModule_SignalModifiedKey");
  need(api.start_scan, "RedisModule_ScanCursorCreate");
  need(api.end_scan, "RedisModule_ScanCursorDestroy");
  need(api.scan, "RedisModule_Scan");
  need(api.target_name_of_site, "RedisModule_GetToKeyNameFromOptCtx");
  need(api.target_database_of_site, "RedisModule_GetToDbIdFromOptCtx");

  need(api.reply_status, "RedisModule_ReplyWithSimpleString");
  need(api.reply_error, "RedisModule_ReplyWithError");
  need(api.reply_integer, "RedisModule_ReplyWithLongLong");
  need(api.reply_bulk, "RedisModule_ReplyWithStringBuffer");
  need(api.reply_null, "RedisModule_ReplyWithNull");
  need(api.reply_array, "RedisModule_ReplyWithArray");
  need(api.reply_map, "RedisModule_ReplyWithMap");

  need(api.replicate, "RedisModule_Replicate");
  need(api.replicate_as_received, "RedisModule_ReplicateVerbatim");
  need(api.emit_command, "RedisModule_EmitAOF");
  need(api.save_bytes, "RedisModule_SaveStringBuffer");
  need(api.load_bytes, "RedisModule_LoadStringBuffer");
  need(api.name_of_stream, "RedisModule_GetKeyNameFromIO");
  need(api.database_of_stream, "RedisModule_GetDbIdFromIO");

  want(api.set_acl_categories, "RedisModule_SetCommandACLCategories");
  want(api.must_obey_client, "ValkeyModule_MustObeyClient");

  if (missing != nullptr && api.log != nullptr) {
    api.log(nullptr, "warning", "hotkv: needs Valkey, or Redis 7 or later: this server has no %s", missing);
  }
  return missing == nullptr;
}

}  // namespace hotkv::engine
