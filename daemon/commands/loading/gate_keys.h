// CONFIG KEYS name -> a vector of DeclaredGate, with no more than tells how they write that limiter's keys. So
// hotkv-admin can write a table's keys in the same way, and no secret has to leave it.
#pragma once

#include "daemon/commands/packing.h"
#include "daemon/rules/declared_gate.h"

namespace hotkv {

void Fields(auto& io, KeyPart& of) { io(of.source); }
void Fields(auto& io, KeyRecipe& of) { io(of.parts, of.hashed, of.plain_bytes, of.folded); }
void Fields(auto& io, DeclaredRule& of) { io(of.limiters, of.key); }
void Fields(auto& io, DeclaredGate& of) { io(of.name, of.rules, of.grouping.ipv4_bits, of.grouping.ipv6_bits); }

}  // namespace hotkv
