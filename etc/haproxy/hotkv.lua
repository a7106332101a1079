-- The action lua.hotkv of haproxy.cfg. It asks a gate, and sends a denial on to the visitor. Of any other answer it
-- leaves these headers in variables.
-- luacheck: read globals core

local variables = {
  ["ratelimit"] = "txn.hotkv_state",
  ["ratelimit-policy"] = "txn.hotkv_policy",
  ["x-ratelimit-limit"] = "txn.hotkv_limit",
  ["x-ratelimit-remaining"] = "txn.hotkv_left",
  ["x-ratelimit-reset"] = "txn.hotkv_reset",
  ["x-ratelimit-error"] = "txn.hotkv_error",
  ["x-ratelimit-ticket"] = "txn.hotkv_ticket",
}
-- These are about the body or the connection, or would pass for the proxy's own.
local left_out = {
  ["connection"] = true, ["content-length"] = true, ["expect"] = true, ["transfer-encoding"] = true,
  ["upgrade"] = true, ["host"] = true, ["x-forwarded-for"] = true, ["x-forwarded-method"] = true,
  ["x-forwarded-uri"] = true, ["x-forwarded-host"] = true,
}

local function question(txn, gate)
  local lines = {
    "GET /gate/" .. gate .. " HTTP/1.0",
    "X-Forwarded-For: " .. txn.sf:src(),
    "X-Forwarded-Method: " .. txn.sf:method(),
    "X-Forwarded-Uri: " .. (txn.sf:pathq() ~= "" and txn.sf:pathq() or txn.sf:url()),
    "X-Forwarded-Host: " .. txn.sf:req_fhdr("host"),
  }
  for line, name in txn.sf:req_hdrs():gmatch("(([^:\r\n]+):[^\r\n]*)") do
    if not left_out[name:lower()] then lines[#lines + 1] = line end
  end
  return table.concat(lines, "\r\n") .. "\r\n\r\n"
end

-- core.httpclient asks again after a timeout, which would charge the request twice.
local function ask(address, port, seconds, request)
  local socket = core.tcp()
  socket:settimeout(tonumber(seconds))
  local answer = socket:connect(address, tonumber(port)) and socket:send(request) and socket:receive("*a")
  socket:close()
  return (answer or ""):match("^HTTP/1%.1 (%d+)[^\r]*\r\n(.-\r\n)\r\n(.*)$")
end

local function deny(txn, status, headers, body)
  local reply = txn:reply({ status = tonumber(status), body = body })
  for name, value in pairs(headers) do
    if not left_out[name] then reply:add_header(name, value) end
  end
  -- Lets a script on another site read the denial. If its requests carry cookies, see docs/rules.md.
  reply:add_header("access-control-allow-origin", "*")
  reply:add_header("access-control-expose-headers",
    "Retry-After, RateLimit, RateLimit-Policy, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset")
  txn:done(reply)
end

core.register_action("hotkv", { "http-req" }, function(txn, address, port, gate, seconds)
  local status, head, body = ask(address, port, seconds, question(txn, gate))
  local headers = {}
  for name, value in (head or ""):gmatch("([^:]+): (.-)\r\n") do headers[name:lower()] = value end
  if status == "200" then
    for name, variable in pairs(variables) do
      if headers[name] then txn:set_var(variable, headers[name]) end
    end
  elseif headers["retry-after"] or headers["x-ratelimit-rule"] then
    deny(txn, status, headers, body)
  elseif status == nil or status == "503" then
    txn:set_var("txn.hotkv_error", "NOGATE")
  else
    -- A mistake such as a wrong name must not go unnoticed.
    txn:Warning("hotkvd answered " .. status .. ": " .. body)
    txn:done(txn:reply({ status = 500 }))
  end
end, 4)
