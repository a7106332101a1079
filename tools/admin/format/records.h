// The lines of a dump, as docs/dump-format.md lays them out. Every time is Unix time.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "limiter/limiter.h"
#include "tools/admin/format/side_lines.h"

namespace hotkv::admin {

inline constexpr int kDumpFormat = 3;
// The decimal places of `used`: those of kFemtosPerUnit.
inline constexpr int kUsedPlaces = 15;

struct LimiterLine {
  std::string name;
  Policy policy;
  // Neither is in a dump of definitions only. Only a fixed window has a period.
  std::optional<Totals> totals{};
  std::optional<Span> period{};
  // 0 if it has none, as in a dump of definitions only.
  int64_t id_seed = 0;
  bool has_old_keys = false;
  // Never the config file, which takes its own limiters over by declaring them.
  Owner owner = Owner::kAdmin;
};

struct OverrideLine {
  std::string limiter;
  std::string key;
  // Without an anchor. Its end is a whole millisecond.
  OverrideRecord record;
};

// As it was written, which in an edited dump need not suit the limiter's algorithm. It has at least one of the two.
struct KeyLine {
  std::string limiter;
  std::string key;
  std::optional<Uint128> used_femtos{};
  std::optional<std::vector<Charge>> charges{};
};

// The key and the record are as SideTable takes them, but for what only makes sense inside one store. Times are whole
// milliseconds, a ban has no era, and that of closed usage says how many periods it lies before the limiter's.
struct SideLine {
  std::string limiter;
  std::string key{};
  // Its plan and bytes are those below, since a record only borrows them.
  SideRecord record{};
  std::string plan{};
  std::string bytes{};
};

struct EndLine {
  int64_t records = 0;
};

using Record = std::variant<LimiterLine, OverrideLine, KeyLine, SideLine, EndLine>;

// In the order of kSideLineTypes.
using SideCounts = std::array<uint64_t, kSideLineTypes.size()>;

struct RecordCounts {
  uint64_t limiters = 0;
  uint64_t overrides = 0;
  uint64_t keys = 0;
  SideCounts sides{};

  uint64_t total() const { return std::accumulate(sides.begin(), sides.end(), limiters + overrides + keys); }
};

}  // namespace hotkv::admin
