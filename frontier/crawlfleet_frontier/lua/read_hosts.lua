-- Reads the hosts that have work: the next ones of a scan, or a sample.
--
-- A sample has the hosts with long queues and those that workers are fetching from. Every other host with a
-- queue is in `ready` or in `backlogs`, and some of those are drawn by lot.
--
-- In:  count; `cursor`, for a scan.
-- Out: msgpack of the next cursor, and of `HostState` in host_states.py for each host.
--@include existing_run
--@include parts

local found, seen, cursor = {}, {}, '0'

local function add(name, is_drawn)
  if seen[name] then
    return
  end
  seen[name] = true
  local host, limits = hosts.get(name), hosts.limits(name)
  local is_backoff, delay = hosts.backoff_left(host) > 0, hosts.delay(host, limits)
  local behind = run.spill and host.behind or 0
  if host.queued + behind + host.busy > 0 or is_backoff then
    append(found, {
      name = name, queued = hosts.waiting(host), behind = behind, busy = host.busy, concurrency = limits.concurrency,
      rate = hosts.rate(host), is_drawn = is_drawn, next_at = hosts.next_at(host, limits), delay = delay,
      delay_by = delay == limits.delay and 'settings' or delay == host.crawl_delay and 'robots' or 'throttle',
      is_backoff = is_backoff, cause = is_backoff and host.cause_until == host.rest_until and host.cause or nil,
    })
  end
end

if input.cursor then
  local fields
  cursor, fields = unpack(redis.call('HSCAN', key('hosts'), input.cursor, 'COUNT', input.count))
  for at = 1, #fields, 2 do
    add(fields[at])
  end
else
  for _, name in ipairs(redis.call('ZRANGE', key('longest'), 0, input.count / 4 - 1, 'REV')) do
    add(name)
  end
  for _, name in ipairs(redis.call('ZRANGE', key('backoffs'), '(' .. now, '+inf', 'BYSCORE')) do
    add(name)
  end
  for _, record in parts.workers() do
    for name in pairs(#found < input.count and record.slots or {}) do
      add(name)
    end
  end
  local most = math.max(redis.call('ZCARD', key('ready')), redis.call('ZCARD', key('backlogs')))
  for _, index in ipairs({'ready', 'backlogs'}) do
    local count = math.ceil(input.count * redis.call('ZCARD', key(index)) / math.max(most, input.count))
    for _, name in ipairs(redis.call('ZRANDMEMBER', key(index), count)) do
      add(name, most > input.count)
    end
  end
end
return cmsgpack.pack({cursor, found})
