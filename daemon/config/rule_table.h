// The [[gate.rule]] tables of a config file, and what a gate has in common with them.
#pragma once

#include <string>
#include <string_view>

#include "daemon/config/table_reader.h"
#include "daemon/rules/declared_gate.h"

namespace hotkv {

// Of a gate or a rule.
std::string ReadPlainName(const TableReader& table);

bool IsHeaderName(std::string_view text);

// One part of a key, such as "header:X-Api-Key". Empty if it is none.
std::optional<KeyPart> ParseKeyPart(std::string_view text);

// Reads `limiters`, the key, the cost and the terms of a report over what the rule has.
void ReadCharge(const TableReader& table, DeclaredRule& rule);

// `own` has the gate's key, cost and terms.
DeclaredRule ReadRuleTable(const TableReader& table, const DeclaredRule& own);

}  // namespace hotkv
