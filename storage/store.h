#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <future>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <span>
#include "storage/checkpoint.h"

namespace hotkv {

// The column families. docs/internals/store-format.md says what each holds.
enum class Family : uint8_t { kDefault, kLimiters, kCounters, kKeys, kJournal, kCold, kEvents };
inline constexpr size_t kFamilyCount = 7;
// These are made with their first row, so a store that never needs one stays as it was.
constexpr bool IsOptional(Family family) { return family >= Family::kCold; }
std::string_view NameOf(Family family);

// The log, the clients' errors and hotkv-admin all say this.
inline constexpr std::string_view kColdDamageAdvice =
    "The RESCUE command gives up the cold keys that cannot be read, and keeps all others";
// For the outcome of reading cold rows.
absl::Status WithColdAdvice(const absl::Status& status);

// Names the changes made between two batches. Tickets rise, and are saved in order.
using Ticket = uint64_t;

// Writes that take effect in order, and all or not at all. Applying a batch twice in a row does no harm.
class Batch {
 public:
  struct Write {
    enum class Kind : uint8_t { kPut, kDelete, kDeleteRange };

    Kind kind;
    Family family;
    std::string key;
    // For a range, the key before which it ends.
    std::string value;
  };

  // The value is not empty.
  void Put(Family family, std::string key, std::string value) {
    Add({Write::Kind::kPut, family, std::move(key), std::move(value)});
  }
  void Delete(Family family, std::string key) { Add({Write::Kind::kDelete, family, std::move(key), {}}); }
  void DeleteRange(Family family, std::string begin, std::string end) {
    Add({Write::Kind::kDeleteRange, family, std::move(begin), std::move(end)});
  }
  // A hint that the batch makes much obsolete, so the store should give the space back without waiting for more writes.
  void AskToReclaim() { reclaim_ = true; }
  // With this batch a new store has all that it should. A start refuses one that never got so far.
  void CompleteStore() { completes_store_ = true; }

  const std::vector<Write>& writes() const { return writes_; }
  bool has_cold_rows() const { return has_cold_rows_; }
  size_t bytes() const { return bytes_; }
  bool reclaim() const { return reclaim_; }
  bool completes_store() const { return completes_store_; }

 private:
  void Add(Write write) {
    bytes_ += sizeof(Write) + write.key.size() + write.value.size();
    has_cold_rows_ |= write.family == Family::kCold;
    writes_.push_back(std::move(write));
  }

  std::vector<Write> writes_;
  size_t bytes_ = 0;
  bool has_cold_rows_ = false;
  bool reclaim_ = false;
  bool completes_store_ = false;
};

// Ordered rows of bytes. Scan, Get and SalvageColdRows are for any thread, also during a write.
class Store {
 public:
  using RowVisitor = std::function<absl::Status(std::string_view key, std::string_view value)>;

  // What it has come across by itself.
  struct Findings {
    // It harms only the rows that it is in.
    absl::Status cold_damage{};
    // Files that were damaged, and are whole again.
    std::vector<std::string> mended{};
  };

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  virtual ~Store() = default;

  // Synced to the disk when it returns OK. After an error the batch may or may not be there, and the store is fit only
  // to be destroyed and opened again. DataLoss means that it is damaged or gone, and that trying again is of no use.
  virtual absl::Status Write(const Batch& batch) = 0;

  // Visits the rows from `begin` up to `end` (empty: to the last), until one gives an error. The views end with the
  // call.
  virtual absl::Status Scan(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit) = 0;

  // One value for each key, which is empty if there is no such row.
  virtual std::vector<absl::StatusOr<std::string>> Get(Family family, std::span<const std::string> keys);

  // As a scan up to an `end` that is not empty, but it passes over damage. It visits every row that Get can read.
  virtual absl::Status SalvageColdRows(std::string_view begin, std::string_view end, const RowVisitor& visit) {
    return Scan(Family::kCold, begin, end, visit);
  }
  // Since the last call. For the thread that writes.
  virtual Findings TakeFindings() { return {}; }

  // After DataLoss. It changes no more files, and can still be read as far as they allow.
  virtual void StopWriting() {}
  // For a store that is open for reading. An error means that it is of no use to open it for writing now.
  virtual absl::Status ProbeDisk() { return absl::OkStatus(); }

  // Does now what the next opening would have to do. It comes before an orderly close, and nothing is lost without it.
  virtual absl::Status Flush() { return absl::OkStatus(); }

  // These two are for the thread that writes, between two writes, and take no longer than one. A store that keeps no
  // files answers Unimplemented.

  // Starts a copy of the store as it is now, in a directory that does not exist yet.
  virtual absl::StatusOr<Checkpoint> StartCheckpoint(const std::filesystem::path& path);
  // Rewrites each family without its deleted rows, on a thread of its own, while writes go on. The compaction before
  // this one has ended. Closing the store cancels it.
  virtual std::future<absl::Status> StartCompaction();
};

}  // namespace hotkv
