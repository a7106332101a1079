// The part of the module interface that we call. Valkey and Redis 7 or later share it, and hand out its functions by
// name at load time. The numbers and the order of fields here are theirs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <string_view>

namespace hotkv::engine {

struct Command;
struct Context;
struct KeyHandle;
// Tells a type's callback which key it is called for.
struct KeySite;
// An RDB or AOF that is being read or written.
struct Stream;
struct ScanCursor;
struct Result;
struct ServerInfo;
struct String;
struct Type;

inline constexpr int kOk = 0;
inline constexpr int kFailed = 1;

inline constexpr int kOpenToRead = 1 << 0;
inline constexpr int kOpenToWrite = 1 << 1;
inline constexpr int kKeyIsAbsent = 0;
inline constexpr int kResultIsString = 0;

// Of context_flags.
inline constexpr int kIsReplica = 1 << 3;
inline constexpr int kIsInCluster = 1 << 5;
inline constexpr int kEvictsKeys = 1 << 9;
inline constexpr int kOutOfMemory = 1 << 10;
inline constexpr int kSentByPrimary = 1 << 12;
inline constexpr int kIsLoading = (1 << 13) | (1 << 23);

inline constexpr uint64_t kAofClientId = UINT64_MAX;

using CommandHandler = int (*)(Context*, String** words, int count);

struct TypeCallbacks {
  uint64_t layout_version = 5;
  void* (*load)(Stream*, int version) = nullptr;
  void (*save)(Stream*, void* value) = nullptr;
  void (*rewrite)(Stream*, String* name, void* value) = nullptr;
  size_t (*memory_usage)(const void* value) = nullptr;
  void* digest = nullptr;
  void (*free)(void* value) = nullptr;
  int (*aux_load)(Stream*, int version, int when) = nullptr;
  void (*aux_save)(Stream*, int when) = nullptr;
  int aux_triggers = 0;
  size_t (*free_effort)(String* name, const void* value) = nullptr;
  void* unlink = nullptr;
  void* copy = nullptr;
  void* defragment = nullptr;
  void* memory_usage_at = nullptr;
  void* free_effort_at = nullptr;
  void (*unlink_at)(KeySite*, const void* value) = nullptr;
  void* (*copy_at)(KeySite*, const void* value) = nullptr;
  // Engines from 7.2 on take this in place of aux_save, and write nothing if it does not.
  void (*aux_save_if_any)(Stream*, int when) = nullptr;
};

// Lists of these two end with one that is all zeroes.
struct ArgumentSpec {
  const char* name = nullptr;
  int type = 0;
  int key_spec_index = 0;
  const char* token = nullptr;
  const char* summary = nullptr;
  const char* since = nullptr;
  int flags = 0;
  const char* deprecated_since = nullptr;
  const ArgumentSpec* parts = nullptr;
  // Engines from 7.2 on read this, whatever size they were told.
  const char* display_text = nullptr;
};
struct KeySpec {
  const char* notes = nullptr;
  uint64_t flags = 0;
  int search_type = 0;
  // A union, whose largest member is a pointer and an int.
  struct alignas(void*) {
    int index = 0;
    char unused[(2 * sizeof(void*)) - sizeof(int)]{};
  } search;
  int find_type = 0;
  int last = 0;
  int step = 0;
  int limit = 0;
};
struct SpecSizes {
  int layout_version = 1;
  size_t history_entry = 2 * sizeof(const char*);
  size_t key_spec = sizeof(KeySpec);
  size_t argument_spec = sizeof(ArgumentSpec);
};
struct CommandSpec {
  const SpecSizes* sizes = nullptr;
  const char* summary = nullptr;
  const char* complexity = nullptr;
  const char* since = nullptr;
  const void* history = nullptr;
  const char* tips = nullptr;
  int arity = 0;
  const KeySpec* keys = nullptr;
  const ArgumentSpec* arguments = nullptr;
};

struct Event {
  uint64_t id = 0;
  uint64_t data_version = 1;
};
using EventHandler = void (*)(Context*, Event, uint64_t step, void* data);

// One of the engine's functions, which takes the type of the pointer that it is given to.
struct AnyFunction {
  template <typename Function>
  operator Function*() const {  // NOLINT(google-explicit-constructor)
    return reinterpret_cast<Function*>(address);
  }
  void* address = nullptr;
};
// Both give null until Bind. The first takes a name without its "RedisModule_", and makes Bind fail if it is missing.
AnyFunction Need(const char* name);
AnyFunction Want(const char* name);

struct Api {
  void (*set_identity)(Context*, const char* name, int version, int api_version) = Need("SetModuleAttribs");
  int (*is_name_taken)(const char* name) = Need("IsModuleNameBusy");
  void (*set_options)(Context*, int options) = Need("SetModuleOptions");
  void (*log)(Context*, const char* level, const char* format, ...) = Need("Log");
  void* (*try_allocate)(size_t bytes) = Need("TryAlloc");
  void (*free)(void* block) = Need("Free");

  int (*create_command)(Context*, const char* name, CommandHandler, const char* flags, int first, int last,
                        int step) = Need("CreateCommand");
  Command* (*find_command)(Context*, const char* name) = Need("GetCommand");
  int (*describe_command)(Command*, const CommandSpec*) = Need("SetCommandInfo");
  Type* (*create_type)(Context*, const char* name, int version, const TypeCallbacks*) = Need("CreateDataType");
  int (*add_number_setting)(Context*, const char* name, long long initial, unsigned flags, long long least,
                            long long most, long long (*get)(const char*, void*),
                            int (*set)(const char*, long long, void*, String**), void* apply,
                            void* data) = Need("RegisterNumericConfig");
  int (*load_settings)(Context*) = Need("LoadConfigs");
  int (*watch_event)(Context*, Event, EventHandler) = Need("SubscribeToServerEvent");
  uint64_t (*start_timer)(Context*, long long ms, void (*handler)(Context*, void*), void* data) = Need("CreateTimer");

  int (*context_flags)(Context*) = Need("GetContextFlags");
  unsigned long long (*client_id)(Context*) = Need("GetClientId");
  int (*selected_database)(Context*) = Need("GetSelectedDb");
  int (*select_database)(Context*, int database) = Need("SelectDb");
  int (*writes_are_paused)() = Need("AvoidReplicaTraffic");
  ServerInfo* (*read_info)(Context*, const char* section) = Need("GetServerInfo");
  long long (*number_in_info)(ServerInfo*, const char* field, int* error) = Need("ServerInfoGetFieldSigned");
  void (*free_info)(Context*, ServerInfo*) = Need("FreeServerInfo");

  const char* (*string_bytes)(const String*, size_t* size) = Need("StringPtrLen");
  String* (*create_string)(Context*, const char* bytes, size_t size) = Need("CreateString");
  void (*free_string)(Context*, String*) = Need("FreeString");

  KeyHandle* (*open_key)(Context*, String* name, int mode) = Need("OpenKey");
  void (*close_key)(KeyHandle*) = Need("CloseKey");
  int (*kind_of_key)(KeyHandle*) = Need("KeyType");
  Type* (*type_of_key)(KeyHandle*) = Need("ModuleTypeGetType");
  void* (*value_of_key)(KeyHandle*) = Need("ModuleTypeGetValue");
  int (*set_value)(KeyHandle*, Type*, void* value) = Need("ModuleTypeSetValue");
  int (*replace_value)(KeyHandle*, Type*, void* value, void** old) = Need("ModuleTypeReplaceValue");
  int (*set_expiry)(KeyHandle*, long long ms) = Need("SetExpire");
  int (*unlink_key)(KeyHandle*) = Need("UnlinkKey");
  int (*signal_change)(Context*, String* name) = Need("SignalModifiedKey");
  ScanCursor* (*start_scan)() = Need("ScanCursorCreate");
  void (*end_scan)(ScanCursor*) = Need("ScanCursorDestroy");
  // Visits a few keys of the selected database. 0 at the end.
  int (*scan)(Context*, ScanCursor*, void (*visit)(Context*, String* name, KeyHandle*, void* data),
              void* data) = Need("Scan");
  const String* (*target_name_of_site)(KeySite*) = Need("GetToKeyNameFromOptCtx");
  int (*target_database_of_site)(KeySite*) = Need("GetToDbIdFromOptCtx");

  int (*reply_status)(Context*, const char* text) = Need("ReplyWithSimpleString");
  int (*reply_error)(Context*, const char* text) = Need("ReplyWithError");
  int (*reply_integer)(Context*, long long value) = Need("ReplyWithLongLong");
  int (*reply_bulk)(Context*, const char* bytes, size_t size) = Need("ReplyWithStringBuffer");
  int (*reply_null)(Context*) = Need("ReplyWithNull");
  int (*reply_array)(Context*, long count) = Need("ReplyWithArray");
  int (*reply_map)(Context*, long count) = Need("ReplyWithMap");

  // In a format, s is a String*, c a C string, l a long long, and b a pointer and a size.
  Result* (*call)(Context*, const char* command, const char* format, ...) = Need("Call");
  const char* (*result_bytes)(Result*, size_t* size) = Need("CallReplyStringPtr");
  int (*kind_of_result)(Result*) = Need("CallReplyType");
  void (*free_result)(Result*) = Need("FreeCallReply");
  int (*replicate)(Context*, const char* command, const char* format, ...) = Need("Replicate");
  int (*replicate_as_received)(Context*) = Need("ReplicateVerbatim");
  void (*emit_command)(Stream*, const char* command, const char* format, ...) = Need("EmitAOF");
  void (*save_bytes)(Stream*, const char* bytes, size_t size) = Need("SaveStringBuffer");
  // Null at an error. The result goes to `free`.
  char* (*load_bytes)(Stream*, size_t* size) = Need("LoadStringBuffer");
  const String* (*name_of_stream)(Stream*) = Need("GetKeyNameFromIO");
  int (*database_of_stream)(Stream*) = Need("GetDbIdFromIO");

  // These are null in engines that lack them.
  int (*set_acl_categories)(Command*, const char* categories) = Want("RedisModule_SetCommandACLCategories");
  int (*must_obey_client)(Context*) = Want("ValkeyModule_MustObeyClient");
};

inline Api api;

// Fills `api`, and allocates nothing. False, with a line in the log, if the engine is too old.
bool Bind(Context* context);

inline std::string_view View(const String* string) {
  size_t size = 0;
  const char* bytes = api.string_bytes(string, &size);
  return {bytes, size};
}

inline void Warn(const char* text) { api.log(nullptr, "warning", "hotkv: %s", text); }

// Runs the body of a callback. The engine is C, so an exception ends here, in the log, and the result is false.
template <typename Body>
bool Guarded(Body body) noexcept {
  try {
    body();
    return true;
  } catch (const std::exception& error) {
    Warn(error.what());
    return false;
  }
}

}  // namespace hotkv::engine
