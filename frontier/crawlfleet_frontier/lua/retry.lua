-- Queues the oldest failures again, and reopens the run if it has ended. The queue of a run that was stopped
-- is first set aside, which may take several calls. A run that was ended by force reopens even with no failure.
--
-- In:  `count`, the most to queue.
-- Out: how many it queued; or 'closing'; or 'again' while it sets the queue aside.
--@include existing_run
--@include set_aside

local GOES_ON_AFTER = {finished = true, deadline_exceeded = true, queue_damaged = true}

if run.phase == 'closing' then
  return 'closing'
end
if run.phase == 'done' and (run.failures > 0 or run.forced) then
  if run.reason and not GOES_ON_AFTER[run.reason] then
    if not set_aside.queue() then
      save()
      return 'again'
    end
    run.start_cut_short = run.start_cut_short or not run.seeded
    run.stopped_for, run.seeded = run.reason, true  -- What `start()` had not given yet is not fetched either.
  end
  run.phase, run.reason, run.verdict, run.ended_at = 'running', nil, nil, nil
  run.forced, run.cancelled = nil, nil
end
local failures = redis.call('LPOP', key('failures'), budget.requests(input.count)) or {}
for _, failure in ipairs(failures) do
  local offset, head = cmsgpack.unpack_one(failure)
  queue.add(head[3], head[4], '\0' .. string.sub(failure, offset + 1), false)
end
if #failures > 0 then
  run.failures, run.active_at = run.failures - #failures, now
end
save()
return #failures
