-- Reads the run in constant time. Seeds that wait in the inbox count as queued, and so does what
-- was set aside, once the run has ended.
--
-- Out: the state, the time, and whether a leader holds a live lease.
--@include existing_run
--@include inbox

inbox.count_as_queued()
run.spill_fault = run.phase == 'running' and run.spill_fault or nil  -- No mover is left to clear it.
if run.phase == 'done' then
  run.queued = run.queued + (run.set_aside or 0)
end
local deadline = run.lead and redis.call('ZSCORE', key('deadlines'), run.lead)
return {cjson.encode(run), now, deadline and tonumber(deadline) > now and 1 or 0}
