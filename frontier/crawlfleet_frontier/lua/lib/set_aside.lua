-- The queue that a stop left, kept out of the workers' reach while the run's failures are retried.
--
-- aside    list of {name, host, priority}, one for each key of the queue that was set aside
-- aside:N  the key of the list's Nth element. It was renamed, so its size costs no time.
--
-- `run.set_aside` counts the requests. Each call does a bounded share of the work.
--@include queue

local SET_ASIDE_BATCH = 500

local set_aside = {}

local function size_of(name, stored)
  return redis.call(name == 'delayed' and 'ZCARD' or 'LLEN', stored)
end

local function count_as_queued(part, count)
  local counts, field = part.host and hosts.get(part.host) or run, part.host and 'queued' or part.name
  counts[field] = counts[field] + count
  run.queued, run.set_aside = run.queued + count, (run.set_aside or 0) - count
end

-- The backlogs stay where they are. While they are aside, nothing is added to them or taken from them.
local function turn_backlogs(is_aside)
  local spill = run.spill
  if spill and spill.behind > 0 and spill.is_aside ~= is_aside then
    local count = is_aside and spill.behind or -spill.behind
    run.queued, run.set_aside, spill.is_aside = run.queued - count, (run.set_aside or 0) + count, is_aside
  end
end

local function move_aside(part)
  local count = size_of(part.name, key(part.name))
  if count > 0 then
    redis.call('RENAME', key(part.name), key('aside:' .. redis.call('RPUSH', key('aside'), cmsgpack.pack(part))))
    count_as_queued(part, -count)
  end
end

-- Says whether all is set aside. The run has no workers, so every host with requests is in `ready`.
function set_aside.queue()
  turn_backlogs(true)
  for _, name in ipairs({'seeds', 'delayed', 'suspects'}) do
    move_aside({name = name})
  end
  for _ = 1, SET_ASIDE_BATCH do
    local host = redis.call('ZRANGE', key('ready'), 0, 0)[1]
    if not host then
      return true
    end
    local priority = redis.call('ZPOPMAX', key('priorities:' .. host))[1]
    if priority then
      move_aside({name = 'queue:' .. priority .. ':' .. host, host = host, priority = priority})
    else
      redis.call('ZREM', key('ready'), host)
    end
  end
  return false
end

-- Moves a part back whole or, where a retry has left requests in its place, one request. Returns how many.
local function move_back(part, stored)
  local home = key(part.name)
  if redis.call('RENAMENX', stored, home) == 1 then
    return size_of(part.name, home)
  elseif part.name == 'delayed' then
    local request, due = unpack(redis.call('ZPOPMIN', stored))
    redis.call('ZADD', home, due, request)
  else
    redis.call('LMOVE', stored, home, 'RIGHT', 'LEFT')
  end
  return 1
end

function set_aside.restore()
  turn_backlogs(false)
  for _ = 1, budget.requests(SET_ASIDE_BATCH) do
    local last = redis.call('LLEN', key('aside'))
    if last == 0 then
      return
    end
    local part, stored = cmsgpack.unpack(redis.call('LINDEX', key('aside'), -1)), key('aside:' .. last)
    if redis.call('EXISTS', stored) == 1 then  -- A drop may have emptied it.
      count_as_queued(part, move_back(part, stored))
      if part.host then
        redis.call('ZADD', key('priorities:' .. part.host), part.priority, part.priority)
      end
    end
    if redis.call('EXISTS', stored) == 0 then
      redis.call('RPOP', key('aside'))
    end
  end
end
