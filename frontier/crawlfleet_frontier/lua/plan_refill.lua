-- Fills the heads that are low from loose lists, and names the chunks that they still need.
--
-- In:  `room`: 'plenty', to serve every host that is low; 'some', to serve as many as make `enough_hosts` ready;
--      or 'none', to ask for a chunk only if nothing else is to be had. `bytes`, about the most to ask for.
--      `cursor`, to look at the next few hosts: a worker of 0.1.0 does not say that it has left a head low.
-- Out: the next cursor; how many requests it has moved; {host, part, ...}
--@include existing_run
--@include spill

local MOST_HOSTS, MOST_PARTS, SCAN_BATCH = 200, 50, 100

if not (backlog.is_open() and spill.may_move()) then
  return {'0', 0, {}}
end

local cursor = '0'
if input.cursor then
  local fields
  cursor, fields = unpack(redis.call('ZSCAN', key('backlogs'), input.cursor, 'COUNT', SCAN_BATCH))
  for at = 1, #fields, 2 do
    if fields[at + 1] == 'inf' then
      hosts.get(fields[at])
    end
  end
end

local count, bytes_left = MOST_HOSTS, input.bytes
if input.room ~= 'plenty' then
  count = math.min(count, math.max(0, input.enough_hosts - redis.call('ZCOUNT', key('ready'), 0, now)))
end
if input.room == 'none' then
  local are_heads_empty = run.queued - run.seeds - run.delayed - run.suspects == run.spill.behind
  -- Workers go on leasing while they cannot commit, and a lease cannot spill again.
  local most_leased = run.full and 0 or run.workers * run.worker_width
  bytes_left = are_heads_empty and run.leased <= most_leased and 1 or 0
end

local wanted, was_behind = {}, run.spill.behind

local function ask_for_chunks(host, lacking)
  for _, part in ipairs(redis.call('ZRANGE', backlog.index(host), 0, math.min(lacking, MOST_PARTS) - 1)) do
    local chunk = spill.chunk(part)
    if lacking <= 0 or bytes_left <= 0 or budget.is_spent() then
      return
    elseif chunk then
      append(wanted, host)
      append(wanted, part)
      bytes_left = bytes_left - chunk.bytes
    end
    local requests = chunk and chunk.count or redis.call('LLEN', spill.named_list(part .. ':' .. host).key)
    lacking = lacking - requests
    budget.spend(0, 3 + (chunk and math.floor(requests / REQUESTS_IN_A_STEP) or 0))  -- What refill.lua will spend.
  end
end

local low = redis.call('ZRANGE', key('backlogs'), 0, '(inf', 'BYSCORE', 'LIMIT', 0, count)
for _, host in ipairs(low) do
  if budget.is_spent() or (bytes_left <= 0 and wanted[1]) then
    break
  end
  local record = hosts.get(host)
  local length = 2 * backlog.need(record)
  spill.promote(host, length)
  if record.behind and record.queued < length then
    ask_for_chunks(host, length - record.queued)
  end
  redis.call('ZADD', key('backlogs'), now, host)  -- If the store fails it, the other hosts have their turn.
end
if low[1] or input.cursor then
  save()
end
return {cursor, was_behind - run.spill.behind, wanted}
