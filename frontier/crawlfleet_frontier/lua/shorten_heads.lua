-- Moves the tails of long queues, and the whole queues of cold hosts, to loose lists. It does so only while those
-- have less than a share of the requests in Redis, because a head is needed before any backlog.
--
-- In:  `head_bytes`, for all heads together; `enough_hosts`, to keep the workers busy; `cursor`, of the hosts.
-- Out: the next cursor, which is 0 after the last host; or nothing, where no head had to be shortened.
--@include existing_run
--@include spill

local LOOSE_SHARE, SCANS, SCAN_BATCH, LONG_HOSTS, SAMPLE_BYTES = 1 / 3, 20, 20, 20, 512 * 1024
local HOSTS_THAT_SHARE = 64  -- Among more, few are fast enough to need a long head.

if not spill.may_move() or (run.spill and run.spill.is_aside) then
  return '0'
end
local is_first = not run.spill
run.spill = run.spill or {behind = 0, stored = 0, stored_bytes = 0, written = 0, serial = 0, is_aside = false}

-- The mean size of the requests at both ends of some heads, which may be far above that of those in the store.
local function sampled_bytes()
  local bytes, count = 0, 0
  for _, host in ipairs(redis.call('ZRANGE', key('ready'), 0, HOSTS_THAT_SHARE - 1)) do
    for at = -1, 0 do  -- The first request of the highest priority, and the last of the lowest.
      local priority = bytes < SAMPLE_BYTES and redis.call('ZRANGE', key('priorities:' .. host), at, at)[1]
      if priority then
        bytes, count = bytes + #redis.call('LINDEX', list_key(host, priority), -1 - at), count + 1
      end
    end
  end
  return bytes / math.max(1, count)
end

local ready = redis.call('ZCARD', key('ready'))
local request_bytes = run.spill.stored > 0 and math.max(run.spill.stored_bytes / run.spill.stored, sampled_bytes())
  or run.largest_request or 1
local sharing = math.max(1, math.min(HOSTS_THAT_SHARE, math.max(ready, redis.call('ZCARD', key('backlogs')))))
run.spill.longest_head = math.ceil(input.head_bytes / request_bytes / sharing)

local function in_heads()
  return run.queued - run.seeds - run.delayed - run.suspects - run.spill.behind
end

local function is_enough()
  local loose = run.spill.behind - run.spill.stored
  return loose > LOOSE_SHARE * (loose + in_heads())
end

local are_heads_short = in_heads() <= 3 * math.min(SHORTEST_HEAD, run.spill.longest_head) * ready

local function shorten(host, record)
  local need = backlog.need(record)
  if record.queued > 3 * need then
    spill.demote(host, 2 * need)
  elseif are_heads_short and record.queued > 0 and record.busy == 0 and ready > 2 * input.enough_hosts then
    spill.demote(host, 0)
    ready = ready - 1
  end
end

local cursor = false
if not is_enough() then
  for _, host in ipairs(redis.call('ZRANGE', key('longest'), 0, LONG_HOSTS - 1, 'REV')) do
    shorten(host, hosts.get(host))
  end
end
for _ = 1, is_enough() and 0 or SCANS do
  local after, fields = unpack(redis.call('HSCAN', key('hosts'), cursor or input.cursor, 'COUNT', SCAN_BATCH))
  for at = 1, #fields, 2 do
    if cmsgpack.unpack(fields[at + 1]).queued > 0 then
      shorten(fields[at], hosts.get(fields[at]))
    end
  end
  cursor = not budget.is_spent() and after or cursor
  if budget.is_spent() or cursor == '0' then
    break
  end
end
if is_first and run.spill.behind == 0 then
  run.spill = nil
  return cursor
elseif is_first then
  wake_workers()  -- Each of them may have to be the mover.
end
save()
return cursor
