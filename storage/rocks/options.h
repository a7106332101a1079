// How RocksDB is set up, and why.
#pragma once

#include <rocksdb/db.h>
#include <rocksdb/options.h>

#include <vector>

namespace hotkv {

rocksdb::DBOptions DatabaseOptions();

// In the order of Family.
std::vector<rocksdb::ColumnFamilyDescriptor> FamilyDescriptors();

}  // namespace hotkv
