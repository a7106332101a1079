#pragma once

#include <string>

#include "daemon/session/session_group.h"

namespace hotkv {

// The text of INFO, for these sections: their names, "default", "all" or "everything". None means "default".
std::string InfoText(SessionGroup& group, const Scope& scope, Arguments sections);

}  // namespace hotkv
