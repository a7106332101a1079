#pragma once

#include <string>
#include <vector>

#include "daemon/rules/declared_gate.h"

namespace hotkv::rules {

// One line for each pattern that no request can match or is likely to, and for each rule that another always overrules.
std::vector<std::string> FindDeadRules(const DeclaredGate& gate);

// "gate 'site'", or "rule 'login' of gate 'site'".
std::string NameOfRule(const DeclaredGate& gate, const DeclaredRule& rule);

}  // namespace hotkv::rules
