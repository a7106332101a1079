#pragma once

#include <span>
#include <string_view>

#include "daemon/commands/loading/load_messages.h"

namespace hotkv {

struct CopyTarget {
  Limiter& limiter;
  const Key& key;
  const Operation& operation;
};

bool IsSound(const CopySource& source);

// Adds a packed CopiedKey to the key, as far as no earlier copy has. Where both keys have terms of their own, the
// target keeps its. It counts what it leaves out by Omission. False, with nothing changed, if the record is damaged.
[[nodiscard]] bool CopyKey(const CopySource& source, std::string_view record, const CopyTarget& target,
                           std::span<int64_t> omitted);

}  // namespace hotkv
