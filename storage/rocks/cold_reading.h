#pragma once

#include <cstddef>

namespace hotkv {

// How a store reads its cold rows.
struct ColdReading {
  // For the filters and indexes of their tables.
  size_t cache_bytes = size_t{8} << 20;
  // Tables are read and written past the page cache.
  bool direct = false;
};

}  // namespace hotkv
