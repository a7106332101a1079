#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hotkv {

// The zone in tzdata whose name differs from this one only in letter case, or in blanks for underscores.
std::optional<std::string> FindZoneSpeltLike(std::string_view name);

}  // namespace hotkv
