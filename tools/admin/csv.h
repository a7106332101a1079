#pragma once

#include <string>
#include <string_view>

namespace hotkv::admin {

// Any bytes as one field of CSV, which stays on one line and which a spreadsheet does not run as a formula. No two
// inputs give the same field.
std::string CsvText(std::string_view bytes);

}  // namespace hotkv::admin
