// The [[gate]] tables of a config file.
#pragma once

#include "daemon/config/config.h"
#include "daemon/config/table_reader.h"

namespace hotkv {

// The limiters need not exist: a command may create them later.
DeclaredGate ReadGateTable(const TableReader& table);

}  // namespace hotkv
