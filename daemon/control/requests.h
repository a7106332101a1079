// What hotkv-admin may ask of a running daemon, in RESP on the data directory's socket. A request is one word.
#pragma once

namespace hotkv::control {

// Saves everything acknowledged so far, and replies with the path of a copy of the store, relative to the data
// directory. The copy lasts as long as the connection, which gets only one.
inline constexpr const char* kCheckpointRequest = "CHECKPOINT";
// Folds the journal, compacts the store, and then replies OK.
inline constexpr const char* kCompactRequest = "COMPACT";
// Makes the connection an admin's ordinary RESP session, once OK has come.
inline constexpr const char* kSessionRequest = "SESSION";
// A reply proves that the connection's checkpoint has been whole until now.
inline constexpr const char* kPingRequest = "PING";

// Starts the error for a request that may succeed later.
inline constexpr const char* kBusyError = "BUSY ";

}  // namespace hotkv::control
