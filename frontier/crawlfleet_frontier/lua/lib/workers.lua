-- The workers, and what each one holds.
--
-- deadlines      sorted set: the workers, by the time at which their leases run out
-- workers        hash: worker -> {step, slots = {host -> count}, awaited_at_step, parts, activity, obeys_drops}
--                `step` is the sequence number of its last message; a worker of 0.1.0 lacks `obeys_drops`
-- leases:WORKER  hash: lease number -> request
--@include queue
--@include failures
--@include staging

-- A request that has outlived this many workers runs alone, so that the next death can be its only.
local DEATHS_TO_SUSPECT = 2
-- A worker that restarts under its name has crashed. One that just vanishes may have lost its pod or its
-- node, which says less of the request.
local DEATHS_TO_FAIL = {crashed = 4, vanished = 8}

local workers = {}

local function leases_key(worker)
  return key('leases:' .. worker)
end

function workers.get(worker)
  local stored = redis.call('HGET', key('workers'), worker)
  return stored and cmsgpack.unpack(stored)
end

function workers.put(worker, record)
  redis.call('HSET', key('workers'), worker, cmsgpack.pack(record))
end

function workers.set_slots(record, host, count)
  local state = hosts.get(host)
  state.busy = state.busy + count - (record.slots[host] or 0)
  record.slots[host] = count > 0 and count or nil
end

function workers.lease(worker, first_number, requests)
  local fields = {}
  for index, request in ipairs(requests) do
    append(fields, first_number + index - 1)
    append(fields, cmsgpack.pack(request))
  end
  call_with_all('HSET', leases_key(worker), fields)
  run.leased = run.leased + #requests
end

-- Ends a lease, and says whether the worker held it.
function workers.acknowledge(worker, number)
  local ended = redis.call('HDEL', leases_key(worker), number)
  run.leased = run.leased - ended
  return ended == 1
end

-- `death` is a key of DEATHS_TO_FAIL, or false.
function workers.give_back(worker, number, death)
  local packed = redis.call('HGET', leases_key(worker), number)
  if not workers.acknowledge(worker, number) then
    return
  end
  budget.spend(#packed)
  local host, priority, entry = unpack(cmsgpack.unpack(packed))
  local deaths, payload = string.byte(entry) + (death and 1 or 0), string.sub(entry, 2)
  if death and deaths >= DEATHS_TO_FAIL[death] then
    add_failure('its worker died each time that it ran', deaths, host, priority, payload)
  elseif deaths >= DEATHS_TO_SUSPECT then
    queue.add_suspect(host, priority, string.char(deaths) .. payload)
  else
    queue.add(host, priority, string.char(deaths) .. payload, true)
  end
end

-- Ends a lease with a failure, and says whether the worker held it.
function workers.fail(worker, number, reason)
  local packed = redis.call('HGET', leases_key(worker), number)
  if packed then
    local host, priority, entry = unpack(cmsgpack.unpack(packed))
    add_failure(reason, 1, host, priority, string.sub(entry, 2))
  end
  return workers.acknowledge(worker, number)
end

-- The numbers of a worker's leases, the newest first: given back so, they keep their order.
function workers.leases(worker)
  local numbers = redis.call('HKEYS', leases_key(worker))
  for index, number in ipairs(numbers) do
    numbers[index] = tonumber(number)
  end
  table.sort(numbers, function(a, b) return a > b end)
  return numbers
end

function workers.has_leases(worker)
  return redis.call('EXISTS', leases_key(worker)) == 1
end

-- Gives back a worker's leases, but for the set `kept`. Returns false if the budget ran out first.
function workers.give_back_all(worker, death, kept)
  for _, number in ipairs(workers.leases(worker)) do
    if not (kept and kept[number]) then
      if budget.is_spent() then
        return false
      end
      workers.give_back(worker, number, death)
      run.recovered = run.recovered + (death and 1 or 0)
    end
  end
  return true
end

-- Returns false if the budget ran out first. The worker is then still in the run, with fewer leases.
function workers.remove(worker, death)
  local record = workers.get(worker)
  if not record then
    return true
  elseif not workers.give_back_all(worker, death) then
    return false
  end
  for host in pairs(record.slots) do
    workers.set_slots(record, host, 0)
    budget.spend(0)
  end
  staging.discard(worker, record)
  budget.spend(0)
  redis.call('HDEL', key('workers'), worker)
  redis.call('ZREM', key('deadlines'), worker)
  run.workers, run.active_at = run.workers - 1, death and now or run.active_at
  run.lead = run.lead ~= worker and run.lead or nil
  run.alone = run.alone ~= worker and run.alone or nil
  wake_workers()
  return true
end

-- Removes the workers whose leases have run out, and returns when the next one's do.
function workers.recover()
  while not budget.is_spent() do
    local worker, deadline = unpack(redis.call('ZRANGE', key('deadlines'), 0, 0, 'WITHSCORES'))
    if tonumber(deadline) > now then
      return tonumber(deadline)
    end
    workers.remove(worker, 'vanished')
  end
  return now
end
