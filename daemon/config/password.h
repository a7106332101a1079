#pragma once

#include <string>
#include <string_view>

#include "daemon/config/table_reader.h"

namespace hotkv {

// From the password, password_file or password_env of a [[user]]. No error or warning quotes the password.
// It is empty only if its lack was excused.
std::string ReadPassword(const TableReader& table);

// A file's text without what an editor adds around it: a byte order mark, line ends and blank lines.
std::string_view SecretIn(std::string_view file);

}  // namespace hotkv
