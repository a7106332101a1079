#pragma once

namespace hotkv {

// Puts the signals and the standard descriptors in order, however the parent process left them. Call it first of all,
// before a file is opened or a thread started. Throws std::system_error if no descriptor can be opened.
void PrepareProcess();

}  // namespace hotkv
