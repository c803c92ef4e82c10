-- The requests that wait. `run.queued` counts all four kinds, and the hosts' backlogs (backlog.lua).
--
-- queue:PRIORITY:HOST  list of entries, and priorities:HOST, the sorted set that names those lists
-- seeds                list of entries that a worker has yet to turn into requests
-- delayed              sorted set of requests, by the time at which they join their host's queue
-- suspects             list of requests that may be killing workers
--
-- An entry is one byte, the number of workers that died holding it, and then the payload.
-- A request is {host, priority, entry}; a seed's host is false.
--@include hosts
--@include budget
--@include backlog

local queue = {}
local unwritten = {LPUSH = {}, RPUSH = {}}

local function list_key(host, priority)
  return key('queue:' .. priority .. ':' .. host)
end

local function child_of(parent, name)
  parent[name] = parent[name] or {}
  return parent[name]
end

function queue.add(host, priority, entry, to_front)
  local command = to_front and 'LPUSH' or 'RPUSH'
  run.queued = run.queued + 1
  budget.note_request(#entry)
  if host then
    local record = hosts.get(host)
    if record.gap and backlog.takes(record, priority, to_front) then
      return backlog.add(host, priority, entry, to_front)
    end
    record.queued = record.queued + 1
    append(child_of(child_of(unwritten[command], host), priority), entry)
  else
    run.seeds = run.seeds + 1
    redis.call(command, key('seeds'), entry)
    wake_workers()
  end
end

function queue.add_later(host, priority, entry, wait)
  run.queued, run.delayed, run.serial = run.queued + 1, run.delayed + 1, run.serial + 1
  budget.note_request(#entry)
  -- The serial number keeps equal requests apart.
  redis.call('ZADD', key('delayed'), now + wait, cmsgpack.pack({host, priority, entry, run.serial}))
end

function queue.add_suspect(host, priority, entry)
  run.queued, run.suspects = run.queued + 1, run.suspects + 1
  redis.call('RPUSH', key('suspects'), cmsgpack.pack({host, priority, entry}))
end

-- Queues the delayed requests that are due, and returns when the next one is.
function queue.admit_delayed()
  if run.delayed == 0 then
    return math.huge
  end
  local due = redis.call('ZRANGE', key('delayed'), 0, now, 'BYSCORE', 'LIMIT', 0, budget.requests(1000))
  call_with_all('ZREM', key('delayed'), due)
  run.queued, run.delayed = run.queued - #due, run.delayed - #due
  for _, packed in ipairs(due) do
    local host, priority, entry = unpack(cmsgpack.unpack(packed))
    queue.add(host, priority, entry, true)
    budget.spend(#packed)
  end
  return tonumber(redis.call('ZRANGE', key('delayed'), 0, 0, 'WITHSCORES')[2]) or math.huge
end

function queue.write()
  for command, by_host in pairs(unwritten) do
    for host, by_priority in pairs(by_host) do
      for priority, entries in pairs(by_priority) do
        call_with_all(command, list_key(host, priority), entries)
        redis.call('ZADD', key('priorities:' .. host), priority, priority)
      end
    end
    unwritten[command] = {}
  end
end

-- Appends up to `count` entries of a list to `taken`, as the budget allows. Returns how many.
local function pop(list, count, host, priority, taken)
  local entries, bytes = redis.call('LPOP', list, budget.requests(count)), 0
  for _, entry in ipairs(entries) do
    append(taken, {host, priority, entry})
    bytes = bytes + #entry
  end
  budget.spend(bytes, #entries)
  run.queued = run.queued - #entries
  return #entries
end

-- Appends a host's first `count` requests to `taken`, as the budget allows. It has that many, and all are
-- written. Returns how many.
function queue.take(host, count, taken)
  local record, priorities, got = hosts.get(host), key('priorities:' .. host), 0
  while got < count and not budget.is_spent() do
    local priority = redis.call('ZRANGE', priorities, -1, -1)[1]
    local list = list_key(host, priority)
    got = got + pop(list, count - got, host, priority, taken)
    if redis.call('EXISTS', list) == 0 then
      redis.call('ZREM', priorities, priority)
    end
  end
  record.queued = record.queued - got
  hosts.note_taken(record, got)
  return got
end

function queue.take_seeds(count, taken)
  while count > 0 and run.seeds > 0 and not budget.is_spent() do
    local got = pop(key('seeds'), count, false, '0', taken)
    count, run.seeds = count - got, run.seeds - got
  end
end

function queue.take_suspect(taken)
  run.queued, run.suspects = run.queued - 1, run.suspects - 1
  append(taken, cmsgpack.unpack(redis.call('LPOP', key('suspects'))))
end

append(on_save, queue.write)
