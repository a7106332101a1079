// The one table of the daemon's figures, for INFO, the metrics and the status page. A new figure is one row.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "daemon/service/service.h"

namespace hotkv {

struct Figure {
  // In INFO and for the page. If it ends in _ms, the metric is in seconds.
  std::string_view name;
  // A bool says whether something is well: INFO has "ok" or "err" for it. A text has no metric.
  std::variant<bool, int64_t, uint64_t, double, std::string> value;
  // Empty if there is none. It may end in labels, and then only the first row of its family has `help`.
  std::string_view metric{};
  std::string_view help{};
};

struct FigureSection {
  // INFO's name for it.
  std::string_view name;
  std::vector<Figure> figures;
};

// Those that this daemon has now, by its store or its cluster. Sums over limiters have only those of the scope. The
// troubles are those of FindTroubles.
std::vector<FigureSection> ReadFigures(Service& service, const Scope& scope, std::span<const Trouble> troubles,
                                       Now now);

}  // namespace hotkv
