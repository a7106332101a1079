// One row for each setting. The config file, the flags, reloading and CONFIG GET all work from these rows.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/config/values.h"

namespace hotkv {

struct Setting {
  struct Boolean {
    bool Settings::* member;
  };
  struct Integer {
    int64_t Settings::* member;
    int64_t least;
    int64_t most;
    // The word "auto" is taken too, as 0.
    bool may_be_auto = false;
  };
  // Bytes, which may have a unit such as MiB.
  struct Size {
    int64_t Settings::* member;
    int64_t least;
    // If this is set, a smaller number without a unit gets a warning.
    int64_t least_likely = 0;
  };
  // Such as 90s or 1h30m. The member counts in the range's unit.
  struct Time {
    int64_t Settings::* member;
    TimeRange range;
    // A smaller number without a unit gets a warning.
    int64_t least_likely_ms = 0;
  };
  struct Choice {
    std::string Settings::* member;
    Choices choices;
  };
  // In a config file, a relative one starts at that file's directory.
  struct Path {
    std::string Settings::* member;
  };
  struct Text {
    std::string Settings::* member;
  };
  struct List {
    enum class Items : uint8_t { kHosts, kNetworks, kServerUrls };

    std::vector<std::string> Settings::* member;
    Items items = Items::kHosts;
  };
  enum class Takes : uint8_t { kReload, kRestart };

  std::string_view section;
  std::string_view name;
  std::variant<Boolean, Integer, Size, Time, Choice, Path, Text, List> type;
  Takes takes;
  // Both are empty if it has no flag.
  std::string_view flag{};
  std::string_view help{};

  std::string FullName() const { return std::string(section) + "." + std::string(name); }
  // Only a list takes other than one word. If they will not do, says what would, as "must be ...".
  Complaint Set(Settings& settings, const std::vector<std::string>& words) const;
  // A warning about words that have passed Set.
  Complaint Doubt(const std::vector<std::string>& words) const;
  // It holds no password.
  std::string Show(const Settings& settings) const;
};

std::span<const Setting> AllSettings();

// What is wrong with the settings taken together.
struct Conflict {
  // The full name of the one to blame.
  std::string setting;
  std::string message;
};
std::optional<Conflict> FindConflict(const Settings& settings);

// Gives `wanted` the running values of what only a restart can change, and returns the names of those that differed.
std::vector<std::string> KeepUntilRestart(const Settings& running, Settings& wanted);

}  // namespace hotkv
