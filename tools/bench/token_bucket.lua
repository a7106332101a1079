-- What a Redis user would script instead of a token bucket. A key holds the time at which its bucket is full again.
-- KEYS: the key. ARGV: limit, window_ms. It replies as RATELIMIT.CHECK does.
local limit, window_us = tonumber(ARGV[1]), ARGV[2] * 1000
local unit_us = window_us / limit
local time = redis.call('TIME')
local now_us = time[1] * 1e6 + time[2]

local behind_us = math.max((redis.call('GET', KEYS[1]) or 0) - now_us, 0)
local used = math.ceil(behind_us / unit_us)
behind_us = behind_us + unit_us
if behind_us > window_us then
  return {0, 0, math.ceil((behind_us - window_us) / 1000), limit, used}
end
redis.call('SET', KEYS[1], math.ceil(now_us + behind_us), 'PX', math.ceil(behind_us / 1000))
return {1, limit - used - 1, 0, limit, used}
