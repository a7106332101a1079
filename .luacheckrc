-- Scripts run in the Lua 5.1 of Redis.
std = "lua51"
read_globals = {"ARGV", "KEYS", "redis"}
