-- A host's backlog: the part of its queue that may be in the store. What can be leased is the host's head.
-- Every request of the head comes before every request of the backlog, so leasing knows nothing of this.
--
-- backlog:HOST  sorted set: the backlog's parts in their order, by minus their priority. Of one priority:
--                 <PRIORITY    a loose list, which grows at its front
--                 =POSITION PRIORITY SEGMENT OFFSET LENGTH COUNT BYTES    chunks, which are in the store
--                 >PRIORITY    a loose list, which grows at its back
-- loose:NAME    list of entries that Redis still has. NAME is the part, a colon and the host
-- loose         sorted set: those names, by the number of binary digits in their length
-- backlogs      sorted set: the hosts that have one, by the time since which their head is low, or infinity
--
-- A host's record has `behind`, the requests in its backlog; `gap`, the highest priority there; and `is_low`.
-- `run.spill` is `Spill` in state.py, with `serial` for positions, and `longest_head`, which the mover sets.
--@include hosts
--@include budget

-- A head should last for so many seconds, and have so many requests.
local HEAD_SECONDS, SHORTEST_HEAD = 3, 16
local FRONT, BACK = '<', '>'
local MARK = ' (and has queued requests in a store, which release 0.1.0 cannot read)'

local backlog, unwritten_loose = {}, {}

function backlog.is_open()
  return run.spill and not run.spill.is_aside
end

function backlog.index(host)
  return key('backlog:' .. host)
end

function backlog.loose_list(side, priority, host)
  local name = side .. priority .. ':' .. host
  return {name = name, key = key('loose:' .. name), side = side, priority = priority, host = host}
end

function backlog.count(record, change)
  local behind = (record.behind or 0) + change
  record.behind, run.spill.behind = behind > 0 and behind or nil, run.spill.behind + change
end

function backlog.add_part(host, priority, part)
  redis.call('ZADD', backlog.index(host), -tonumber(priority), part)
end

-- Call this whenever a loose list has changed its length.
function backlog.note_length(list, before, after)
  local _, digits = math.frexp(after)
  if after == 0 then
    redis.call('ZREM', backlog.index(list.host), list.side .. list.priority)
    redis.call('ZREM', key('loose'), list.name)
  elseif digits ~= select(2, math.frexp(before)) then
    redis.call('ZADD', key('loose'), digits, list.name)
    if before == 0 then
      backlog.add_part(list.host, list.priority, list.side .. list.priority)
    end
  end
end

-- Whether a new request comes after the start of the backlog.
function backlog.takes(record, priority, to_front)
  local lead = tonumber(priority) - tonumber(record.gap)
  return backlog.is_open() and (lead < 0 or (lead == 0 and not to_front))
end

function backlog.add(host, priority, entry, to_front)
  local side = to_front and FRONT or BACK
  local name = side .. priority .. ':' .. host
  local list = unwritten_loose[name]
  if not list then
    list = backlog.loose_list(side, priority, host)
    unwritten_loose[name], list.entries = list, {}
  end
  append(list.entries, entry)
  backlog.count(hosts.get(host), 1)
end

-- With fewer requests than this, a host's head is low.
function backlog.need(record)
  return math.min(run.spill.longest_head, math.max(SHORTEST_HEAD, math.ceil(HEAD_SECONDS * hosts.rate(record))))
end

local function note_head(host, record)
  local is_low = record.behind and record.queued < backlog.need(record)
  if is_low == nil and record.is_low ~= nil then
    redis.call('ZREM', key('backlogs'), host)
  elseif is_low ~= record.is_low then
    redis.call('ZADD', key('backlogs'), is_low and now or 'inf', host)
  end
  record.is_low = is_low
end

append(on_save, function()
  if not run.spill then
    return
  end
  for _, list in pairs(unwritten_loose) do
    local length = call_with_all(list.side == FRONT and 'LPUSH' or 'RPUSH', list.key, list.entries)
    backlog.note_length(list, length - #list.entries, length)
  end
  for host, record in hosts.touched() do
    note_head(host, record)
  end
  -- A worker of 0.1.0 would take over the heads alone. It refuses a run whose dupefilter it does not know.
  if run.phase ~= 'running' and run.spill.behind > 0 and run.filter_by and not run.filter_by:find(MARK, 1, true) then
    run.filter_by = run.filter_by .. MARK
  end
end)
