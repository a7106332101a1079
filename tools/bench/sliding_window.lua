-- What a Redis user would script instead of an exact sliding window. A key is a sorted set of the times of its charges.
-- KEYS: the key. ARGV: limit, window_ms. It replies as RATELIMIT.CHECK does.
local limit, window_ms = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now_us = time[1] * 1e6 + time[2]
local horizon_us = now_us - window_ms * 1000

redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, horizon_us)
local used = redis.call('ZCARD', KEYS[1])
if used < limit then
  redis.call('ZADD', KEYS[1], now_us, now_us)
  redis.call('PEXPIRE', KEYS[1], window_ms)
  return {1, limit - used - 1, 0, limit, used}
end
local first_us = redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2]
return {0, 0, math.ceil((first_us - horizon_us) / 1000), limit, used}
