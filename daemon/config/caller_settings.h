// A gate's settings that tell who is calling: [gate.jwt], `accounts`, `account_key` and `plan`.
#pragma once

#include "daemon/config/table_reader.h"
#include "daemon/rules/declared_gate.h"

namespace hotkv {

// The gate has its rules. It reads the files that the settings name.
void ReadCallerSettings(const TableReader& table, DeclaredGate& gate);

}  // namespace hotkv
