// Sends the module's allocations to the engine, so that used_memory and maxmemory count them. The link keeps these
// operators private, so memory must not change hands with a shared library.
#include <new>

#include "daemon/valkey_module/engine.h"

void* operator new(size_t bytes) {
  void* block = hotkv::engine::api.try_allocate(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
void* operator new[](size_t bytes) { return operator new(bytes); }

void operator delete(void* block) noexcept { hotkv::engine::api.free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { operator delete(block); }
void operator delete[](void* block) noexcept { operator delete(block); }
void operator delete[](void* block, size_t /*bytes*/) noexcept { operator delete(block); }
