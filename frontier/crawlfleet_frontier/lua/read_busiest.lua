-- Finds the hosts with the most work, among some that are named and the next ones of a scan.
--
-- In:  leaders; `cursor` and `scan`, where to go on and for about how many hosts; count.
-- Out: the next cursor; {name, queued, busy} of the busiest.
--@include existing_run
--@include hosts

local loads, weighed = {}, {}

local function weigh(name, stored)
  local host = stored and not weighed[name] and cmsgpack.unpack(stored)
  weighed[name] = true
  if host and hosts.waiting(host) + host.busy > 0 then
    append(loads, {name, hosts.waiting(host), host.busy})
  end
end

local cursor, fields = unpack(redis.call('HSCAN', key('hosts'), input.cursor, 'COUNT', input.scan))
for index = 1, #fields, 2 do
  weigh(fields[index], fields[index + 1])
end
for _, name in ipairs(input.leaders) do
  weigh(name, redis.call('HGET', key('hosts'), name))
end
table.sort(loads, function(a, b)
  local more = a[2] + a[3] - b[2] - b[3]
  return more > 0 or (more == 0 and a[1] < b[1])
end)
return {cursor, {unpack(loads, 1, math.min(#loads, input.count))}}
