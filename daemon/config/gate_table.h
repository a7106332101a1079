// The [[gate]] tables of a config file.
#pragma once

#include <map>
#include <string>

#include "daemon/config/config.h"
#include "daemon/config/table_reader.h"

namespace hotkv {

// The limiters need not exist: a command may create them later.
DeclaredGate ReadGateTable(const TableReader& table);

// For the audit trail: a line for the gate under its name, and one for each rule under "gate/rule". The table has been
// read.
std::map<std::string, std::string> DescribeGateTable(const TableReader& table);

}  // namespace hotkv
