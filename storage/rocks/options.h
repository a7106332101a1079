// How RocksDB is set up, and why.
#pragma once

#include <rocksdb/db.h>
#include <rocksdb/options.h>

#include "storage/rocks/cold_reading.h"
#include "storage/store.h"

namespace hotkv {

rocksdb::DBOptions DatabaseOptions();

rocksdb::ColumnFamilyDescriptor DescribeFamily(Family family, const ColdReading& cold, bool compacts_by_itself);

}  // namespace hotkv
