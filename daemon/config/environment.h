#pragma once

#include "daemon/config/command_line.h"
#include "daemon/config/values.h"

namespace hotkv {

// Adds what the environment says of the flags that the line lacks, and warns of variables that look like mistakes.
// A complaint names its variable.
Complaint AddEnvironment(CommandLine& line);

}  // namespace hotkv
