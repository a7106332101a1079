#pragma once

#include <string>

#include "daemon/config/table_reader.h"

namespace hotkv {

// From the password, password_file or password_env of a [[user]]. No error or warning quotes the password.
// It is empty only if its lack was excused.
std::string ReadPassword(const TableReader& table);

}  // namespace hotkv
