// Looking at a limiter, and putting it to work, wherever its state came from.
#pragma once

#include <map>
#include <string>

#include "limiter/registry.h"

namespace hotkv::fuzz {

std::map<std::string, Usage> LiveKeys(Limiter& limiter, const Operation& operation);

// All that a copy has to keep, as text.
std::string Portrait(Limiter& limiter, const Operation& operation);
std::string Portrait(Registry& registry, const Operation& operation);

// Makes every kind of change to a few of its keys, and requires decisions that keep the contract.
void Exercise(Limiter& limiter, const Operation& operation, bool may_be_damaged = false);

}  // namespace hotkv::fuzz
