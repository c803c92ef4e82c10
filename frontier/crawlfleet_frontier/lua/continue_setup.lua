-- Takes the next step of `run.setup`: frees or makes one block of a Bloom filter, or moves a part of the
-- previous run's queue to this run. Anyone may call it.
--
-- Out: 1 if steps are left.
--@include existing_run
--@include hosts
--@include budget
--@include backlog

local SCAN_BATCH = 200

local setup = run.setup
if not setup then
  return 0
end

local function old_key(name)
  return CRAWL_PREFIX .. setup.previous .. ':' .. name
end

-- Moves entries in front of those that this run has. Returns how many, and whether those were all.
local function move_list(old, name)
  local length, moved = redis.call('LLEN', old_key(name)), 0
  if length > 0 and redis.call('RENAMENX', old_key(name), key(name)) == 1 then
    budget.spend(0)
    moved = length
  end
  while moved < length and not budget.is_spent() do
    budget.spend(#redis.call('LMOVE', old_key(name), key(name), 'RIGHT', 'LEFT'))
    moved = moved + 1
  end
  run.queued, old.queued = run.queued + moved, old.queued - moved
  return moved, moved == length
end

local function move_host(old, name, record)
  local priorities = 'priorities:' .. name
  if record.behind then
    redis.call('RENAME', old_key('backlog:' .. name), key('backlog:' .. name))
    local host = hosts.get(name)
    host.behind, host.gap, record.behind, record.gap, record.is_low = record.behind, record.gap, nil, nil, nil
    budget.spend(0, 2)
  end
  while record.queued > 0 and not budget.is_spent() do
    local priority = redis.call('ZRANGE', old_key(priorities), -1, -1)[1]
    if not priority then  -- The previous run is being deleted.
      break
    end
    local moved, is_whole = move_list(old, 'queue:' .. priority .. ':' .. name)
    if moved > 0 then
      redis.call('ZADD', key(priorities), priority, priority)
      hosts.get(name).queued, record.queued = hosts.get(name).queued + moved, record.queued - moved
    end
    if is_whole then
      redis.call('ZREM', old_key(priorities), priority)
    end
  end
  redis.call('HSET', old_key('hosts'), name, cmsgpack.pack(record))
end

local function move_loose_lists()
  while not budget.is_spent() do
    local name, score = unpack(redis.call('ZPOPMIN', old_key('loose')))
    if not name then
      return
    end
    redis.call('RENAME', old_key('loose:' .. name), key('loose:' .. name))
    redis.call('ZADD', key('loose'), score, name)
    budget.spend(0, 2)
  end
end

-- Returns the cursor to go on from. A batch of hosts is scanned again until all of it is moved.
local function move_queue(old)
  move_loose_lists()
  local seeds = move_list(old, 'seeds')
  run.seeds, old.seeds = run.seeds + seeds, old.seeds - seeds
  local cursor, fields = unpack(redis.call('HSCAN', old_key('hosts'), setup.cursor, 'COUNT', SCAN_BATCH))
  for at = 1, #fields, 2 do
    local record = cmsgpack.unpack(fields[at + 1])
    if record.queued > 0 or record.behind then
      move_host(old, fields[at], record)
    end
  end
  redis.call('SET', old_key('state'), cjson.encode(old))
  return budget.is_spent() and setup.cursor or cursor ~= '0' and cursor or nil
end

if setup.blocks_to_free > 0 then
  setup.blocks_to_free = setup.blocks_to_free - 1
  redis.call('DEL', old_key('bloom:' .. setup.blocks_to_free))
elseif setup.blocks_to_make > 0 then  -- At its full size, so that the queue cannot take its room.
  setup.blocks_to_make = setup.blocks_to_make - 1
  redis.call('BITFIELD', key('bloom:' .. setup.blocks_to_make), 'INCRBY', 'u1', run.bloom.block_bits - 1, 0)
elseif setup.cursor then
  local old = redis.call('GET', old_key('state'))
  setup.cursor = old and move_queue(cjson.decode(old)) or nil
else
  run.setup, run.leased, run.active_at = nil, run.leased - 1, now
  wake_workers()
end
save()
return run.setup and 1 or 0
