// The [[limiter]] and [[user]] tables of a config file.
#pragma once

#include "daemon/config/config.h"
#include "daemon/config/table_reader.h"

namespace hotkv {

DeclaredLimiter ReadLimiterTable(const TableReader& table);
DeclaredUser ReadUserTable(const TableReader& table);

}  // namespace hotkv
