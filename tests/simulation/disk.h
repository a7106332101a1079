#pragma once

#include "storage/store.h"
#include "tests/model/seeds.h"

namespace hotkv {

// A store on a disk that a simulation can break.
class Disk {
 public:
  Disk() = default;
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  virtual ~Disk() = default;

  // Loses what was not synced, and gives the store as the next start finds it, on a disk that works.
  virtual Store& CutPower(Random& random) = 0;
  // After a failure the batch may or may not be there.
  virtual bool TryToWrite(const Batch& batch, Random& random) = 0;
  // For reading cold rows, whether or not the last write has failed.
  virtual absl::StatusOr<Store*> Readable() = 0;
  // Writes start to fail, now or soon.
  virtual void Break(Random& random) = 0;
  virtual void Mend() = 0;
};

}  // namespace hotkv
