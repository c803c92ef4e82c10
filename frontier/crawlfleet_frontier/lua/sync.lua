-- A worker's one round trip. It renews the worker's leases, commits, perhaps closes the run, and leases anew.
--
-- In:  `Sync` in messages.py.
-- Out: the state; `Reply`'s own fields; {host, entry, ...} of the new leases; {name, value, ...} of
--      the shared values that changed.
--@include existing_run
--@include commit
--@include lease
--@include host_feedback
--@include shared
--@include expiry
--@include engine_pause
--@include inbox
--@include warnings
--@include drops
--@features

local SEED_BATCH, LEASE_BATCH = 500, 1000

-- 1. Check the message, before any write. Its sequence number shows three faults: a reply that was lost, a
-- message that arrived late, and a Redis that restarted without its latest writes.
local worker = input.worker
local record = workers.get(worker)
if not record or record.step ~= input.sequence - 1 or (input.parts > 0 and record.parts ~= input.parts) then
  return redis.error_reply('OUTOFSEQUENCE the worker must join again')
elseif run.applying and input.is_staged then
  return redis.error_reply('APPLYING another staged commit comes first')
end
local problem = check_message(input)
if problem then
  return redis.error_reply(problem)
end
record.step, record.exporting = input.sequence, input.exporting or false
record.activity = input.activity

-- 2. Renew this worker's leases, and give back those of the workers that have fallen silent.
redis.call('ZADD', key('deadlines'), now + input.lease_time, worker)
local was_idle = is_idle()
local ask_at = workers.recover()
run.heard_at = now
if input.full or input.commits[1] then  -- A worker with nothing to commit cannot tell.
  run.full = input.full
end
run.lead = run.lead or (input.may_lead and worker or nil)

-- 3. Commit the finished requests, and take back the leases and slots that the worker gives up.
shared.write(input.shared, input.shared_lasts)
shared.write({checkpoint = input.checkpoint})
follow_engine_pause(worker, input.pause_engines)
add_warnings(input.warnings)
drops.restore(input.drops)
local refused = {}
for index, commit in ipairs(input.commits) do
  if run.forced or not apply_commit(worker, commit) then
    append(refused, index - 1)
  end
end
if input.is_staged and #refused < #input.commits then
  staging.decide(worker, #input.commits, refused)
end
staging.discard(worker, record)
for _, number in ipairs(input.given_back) do
  workers.give_back(worker, number, false)
end
for host in pairs(record.slots) do
  if not input.hosts[host] then
    workers.set_slots(record, host, 0)
  end
end
for host, report in pairs(input.hosts) do
  workers.set_slots(record, host, report.slots)
  if report.feedback then
    apply_feedback(host, report.feedback)
  end
end
ask_at = math.min(ask_at, hosts.review())
expire()

inbox.take(function(entry) queue.add(false, '0', entry, false) end)

-- 4. Close the run, if the leader asks for that and it has been idle for long enough.
if run.lead == worker then
  if input.seeded and not run.seeded then
    run.seeded, run.active_at = true, now
  end
  -- The leader names the idle period that its spider has seen, so it cannot finish a later one.
  local may_finish = run.phase == 'running' and is_idle() and input.finish_idle_since == run.active_at
    and not run.engines_paused_by
  if run.stopped_for and run.phase == 'running' and is_idle() then  -- After the retry, the stop holds again.
    run.phase, run.reason = 'closing', run.stopped_for
    wake_workers()
  elseif may_finish and not run.waits_for_seeds and now >= run.active_at + run.idle_time then
    run.phase, run.reason = 'closing', 'finished'
    wake_workers()
  end
end

-- 5. Lease new requests, but only to a worker that has read every shared value, and only from a whole queue.
local changes, shared_version = shared.read(input.shared_version)
ask_at = math.min(ask_at, queue.admit_delayed(), shared_version < run.shared_version and now or math.huge)

local taken, want = {}, math.min(input.want, LEASE_BATCH)
local may_lease = input.may_lease and run.phase == 'running' and not run.paused
  and shared_version == run.shared_version and not run.applying and not run.setup
if run.alone == worker or (run.suspects > 0 and run.lead == worker) then
  -- The leader finishes its other requests first, and then runs each suspected request alone, so that a
  -- crash points at one request.
  if workers.has_leases(worker) then
    may_lease = false
  elseif may_lease and run.suspects > 0 then
    queue.take_suspect(taken)
    run.alone, may_lease = worker, false
  else
    run.alone = nil
  end
end
if may_lease then
  queue.take_seeds(SEED_BATCH, taken)
end
local grants, chance_at = lease(worker, record, input.hosts, may_lease and want or 0, taken)
workers.lease(worker, input.first_lease, taken)
workers.put(worker, record)

if is_idle() and not was_idle then
  wake_workers()
end
local leases = {}
for _, request in ipairs(taken) do
  append(leases, request[1])
  append(leases, request[3])
end
local reply = {
  now = now, grants = grants, refused = refused[1] and refused, shared_version = shared_version,
  wait = budget.is_spent() and 0 or math.max(0, math.min(ask_at, chance_at) - now),
}
return {save(), cjson.encode(reply), leases, changes}
