// How a daemon's storage thread gets at its store: first at a start or a rescue, and again after each failed write.
// From the second time on, a directory that is not the one from the first time is DataLoss.
#pragma once

#include <filesystem>

#include "storage/rocks/rocks_store.h"
#include "storage/storage_thread.h"

namespace hotkv {

StorageThread::Opener OpenerOfStore(const std::filesystem::path& store_path, const ColdReading& cold = {});
// Makes a store with no rows, in a directory that is empty or missing.
StorageThread::Opener OpenerOfNewStore(const std::filesystem::path& store_path, const ColdReading& cold = {});

}  // namespace hotkv
