#include "daemon/valkey_module/engine.h"

#include <array>
#include <cstdio>

namespace hotkv::engine {
namespace {

int (*look_up_function)(const char* name, void** address) = nullptr;
const char* missing_function = nullptr;

}  // namespace

AnyFunction Want(const char* name) {
  AnyFunction found;
  if (look_up_function != nullptr) look_up_function(name, &found.address);
  return found;
}

AnyFunction Need(const char* name) {
  std::array<char, 64> full_name{};
  std::snprintf(full_name.data(), full_name.size(), "RedisModule_%s", name);
  const AnyFunction found = Want(full_name.data());
  if (found.address == nullptr) missing_function = name;
  return found;
}

bool Bind(Context* context) {
  // A context's first word is the function that finds all the others.
  look_up_function = *reinterpret_cast<decltype(look_up_function)*>(context);
  missing_function = nullptr;
  api = Api();
  if (missing_function != nullptr && api.log != nullptr) {
    api.log(nullptr, "warning", "hotkv: needs Valkey, or Redis 7 or later: this server has no RedisModule_%s",
            missing_function);
  }
  return missing_function == nullptr;
}

}  // namespace hotkv::engine
