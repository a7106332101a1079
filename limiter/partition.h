// How limiters are named in a cluster. Each exists once in every partition, and a key's hash picks one of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotkv {

inline constexpr size_t kSlots = 16384;
inline constexpr size_t kMaxPartitions = 256;

// As Redis Cluster has it: only what stands in the first {braces} counts, if there is any.
uint16_t SlotOf(std::string_view name);

// What a name such as {hotkv#2/8#5}api tells: this is partition 2 of 8. Any other name is the only one of 1.
struct PartitionMark {
  static PartitionMark Of(std::string_view name);
  // This partition's share of a cap on all of them together. It is at least 1.
  int64_t ShareOf(int64_t cap) const;

  size_t index = 0;
  size_t count = 1;
  // The parts of the name before the mark, and from its closing brace on.
  std::string_view head{};
  std::string_view tail{};
};

// The bytes up to the end of the name's hash tag, if that can be a prefix with its mark; otherwise 0.
size_t TagBytes(std::string_view name);

// Why a prefix will not do, as "must ..."; empty if it will.
std::string_view FindPrefixFault(std::string_view prefix);

class Partitions {
 public:
  struct Place {
    // Without the prefix.
    std::string_view name;
    size_t partition = 0;
    // Of the partitions that the name was made for.
    size_t count = 1;
  };

  // The prefix has passed FindPrefixFault, and the count is from 1 to kMaxPartitions.
  Partitions(std::string prefix, size_t count);

  size_t count() const { return prefixes_.size(); }
  size_t OfKey(std::string_view key) const { return count() == 1 ? 0 : SlotOf(key) % count(); }
  const std::string& PrefixOf(size_t partition) const { return prefixes_[partition]; }
  std::string NameIn(size_t partition, std::string_view name) const { return PrefixOf(partition) + std::string(name); }
  uint16_t SlotIn(size_t partition, std::string_view name) const {
    return slots_.empty() ? SlotOf(NameIn(partition, name)) : slots_[partition];
  }
  // Empty unless the name has this prefix, with any count of partitions.
  std::optional<Place> Locate(std::string_view full_name) const;
  // A message about limiters, as it would be if their names had no prefix.
  std::string WithoutPrefix(size_t partition, std::string_view message) const;

 private:
  std::string prefix_;
  // What stands before a mark, and after it.
  std::string head_;
  std::string tail_;
  std::vector<std::string> prefixes_;
  // Empty if the prefix has no hash tag, so that each name has its own slot.
  std::vector<uint16_t> slots_;
};

}  // namespace hotkv
