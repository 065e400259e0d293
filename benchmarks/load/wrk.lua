-- A plain GET defines neither `request` nor `response`, so wrk calls no Lua while it sends.
local workload = os.getenv("WORKLOAD")
local json, serial, ids = { ["Content-Type"] = "application/json" }, 0, {}

if workload == "post" or workload == "chain" then
  function request()
    local id = table.remove(ids)
    if id then return wrk.format("DELETE", "/users/" .. id) end
    serial = serial + 1
    local body = '{"username":"user%d","email":"user%d@example.invalid","age":30}'
    return wrk.format("POST", "/users", json, body:format(serial, serial))
  end
end

if workload == "chain" then
  function response(status, headers, body)
    if status == 201 then table.insert(ids, body:match('"id":"(%x+)"')) end
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  local file = io.open("wrk.json", "w")
  file:write(string.format('{"p95_us":%d,"failed":%d}', latency:percentile(95), failed))
  file:close()
end
