-- Enters a worker in the run, or brings it back in sequence after an error.
--
-- In:  worker, lease_time, settings; `sequence`, which is 0 for a new process; and `holding`, the leases
--      that it believes that it has; `limits_ahead`, a digest of what stage_limits.lua was given;
--      `goes_on_from`, the sequence number that its next message follows.
-- Out: the sequence number that Redis had for it, or -1; the leases that it really has. Or nothing,
--      where there is more to give back than one script can: call again.
--@include existing_run
--@include workers

local TIME_TO_RETURN = 2000  -- A worker that waits for Redis tries each second.

local worker, settings = input.worker, input.settings

-- A worker that finds the run empty may be the first again: Redis can forget a join.
if input.sequence == 0 or (settings and run.workers == 0) then
  if not workers.remove(worker, 'crashed') then  -- Only a process that died leaves its name behind.
    save()
    return false
  end
  redis.call('UNLINK', key('limits'))
  if redis.call('EXISTS', key('limits:' .. worker)) == 1 then
    redis.call('RENAME', key('limits:' .. worker), key('limits'))
  end
  for host, limits in pairs(settings.own_limits) do
    redis.call('HSET', key('limits'), host, cmsgpack.pack(limits))
  end
  run.own_limits = redis.call('HLEN', key('limits'))
  run.limits, run.idle_time, run.worker_width = settings.limits, settings.idle_time, settings.worker_concurrency
  run.inbox, run.waits_for_seeds = settings.inbox, settings.waits_for_seeds
  run.single_worker = settings.single_worker
  local limits_digest = redis.sha1hex(cmsgpack.pack(settings.limits, settings.own_limits) .. input.limits_ahead)
  if run.limits_digest ~= limits_digest then
    run.limits_digest, run.review_cursor = limits_digest, '0'
    wake_workers()
  end
  run.error = nil
end
redis.call('UNLINK', key('limits:' .. worker))

-- While nobody reached Redis nobody could renew, so that time does not count against a lease. A new
-- process cannot tell an outage from the death of all the others, and gives them just time to return.
-- That is given once, or processes that come and go would keep a dead worker in the run for ever.
local silence, record = now - run.heard_at, workers.get(worker)
run.heard_at = now
for _, other in ipairs(redis.call('ZRANGE', key('deadlines'), 0, -1)) do
  local theirs = workers.get(other)
  if record then
    redis.call('ZINCRBY', key('deadlines'), silence, other)
  elseif silence > input.lease_time / 3 and theirs.awaited_at_step ~= theirs.step then
    redis.call('ZADD', key('deadlines'), 'GT', now + TIME_TO_RETURN, other)
    theirs.awaited_at_step = theirs.step
    workers.put(other, theirs)
  end
end

if not record then
  record, run.workers = {step = -1, slots = {}}, run.workers + 1
end
local last_sequence, holding = record.step, {}
for _, number in ipairs(input.holding) do
  holding[number] = true
end
if not workers.give_back_all(worker, false, holding) then
  save()
  return false
end
record.step, record.obeys_drops = input.goes_on_from, true
workers.put(worker, record)
redis.call('ZADD', key('deadlines'), now + input.lease_time, worker)
save()
return {last_sequence, workers.leases(worker)}
