#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>

#include <mutex>
#include "storage/store.h"

namespace hotkv {

// A Store that never fails, and whose rows a test may look at or damage.
class MemoryStore final : public Store {
 public:
  using Rows = std::map<std::string, std::string, std::less<>>;

  absl::Status Write(const Batch& batch) override {
    const std::lock_guard lock(mutex_);
    for (const Batch::Write& write : batch.writes()) {
      Rows& family = rows(write.family);
      if (write.kind == Batch::Write::Kind::kPut) {
        family[write.key] = write.value;
      } else if (write.kind == Batch::Write::Kind::kDelete) {
        family.erase(write.key);
      } else {
        family.erase(family.lower_bound(write.key), family.lower_bound(write.value));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit) override {
    const std::lock_guard lock(mutex_);
    for (auto row = rows(family).lower_bound(begin); row != rows(family).end(); ++row) {
      if (!end.empty() && row->first >= end) break;
      if (absl::Status status = visit(row->first, row->second); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

  Rows& rows(Family family) { return families_.at(static_cast<size_t>(family)); }

 private:
  std::mutex mutex_;
  std::array<Rows, kFamilyCount> families_;
};

}  // namespace hotkv
