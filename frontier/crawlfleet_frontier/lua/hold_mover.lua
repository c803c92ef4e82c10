-- Takes, keeps or gives up the lock that makes one mover the run's. It only saves double work: what keeps the
-- queue whole are the fences in note_spilled.lua and refill.lua.
--
-- In:  holder; `time`, which is 0 to give it up; `fault`, if the holder cannot use the store.
-- Out: the state, or nothing where another has the lock.
--@include existing_run

if (redis.call('GET', key('mover')) or input.holder) ~= input.holder then
  return nil
elseif input.time == 0 then
  redis.call('DEL', key('mover'))
else
  redis.call('SET', key('mover'), input.holder, 'PX', input.time)
end
if run.spill_fault ~= input.fault then
  run.spill_fault = input.fault
  return save()
end
return cjson.encode(run)
