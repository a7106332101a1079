#pragma once

namespace hotkv {

// Sets up signals, standard descriptors and thread stacks, however the parent process left them. Call it first of all,
// before a file is opened or a thread started. Throws std::system_error if no descriptor can be opened.
void PrepareProcess();

}  // namespace hotkv
