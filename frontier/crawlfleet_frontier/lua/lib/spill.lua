-- Moves requests between a host's head, its loose lists and its chunks. See backlog.lua for those.
--
-- segments   hash: each segment in the store -> how many of its chunks are in backlogs
-- drafts     sorted set: the segments that are being written, by the time at which that began
-- condemned  sorted set: the segments that nothing names, by the time at which that was first seen
--@include queue

local CHUNK_REQUESTS = 2000
local REQUESTS_IN_A_STEP = 10  -- Of the budget: these are moved in bulk.

local spill = {}

-- A run that is taking over a queue, or has handed its own to the next, moves nothing.
function spill.may_move()
  return run.phase == 'running' and not run.setup
end

function spill.named_list(name)
  return backlog.loose_list(string.match(name, '^(.)([^:]*):(.*)$'))
end

function spill.chunk(part)
  local position, priority, segment, count, bytes = string.match(part, '^=(%x+) (%S+) (%S+) %d+ %d+ (%d+) (%d+)$')
  return position and {
    position = position, priority = priority, segment = segment, count = tonumber(count), bytes = tonumber(bytes),
  }
end

-- `sign` is 1 for a chunk that enters a backlog, and -1 for one that leaves.
function spill.count_chunk(chunk, sign)
  run.spill.stored = run.spill.stored + sign * chunk.count
  run.spill.stored_bytes = run.spill.stored_bytes + sign * chunk.bytes
  if redis.call('HINCRBY', key('segments'), chunk.segment, sign) == 0 then
    redis.call('HDEL', key('segments'), chunk.segment)
  end
end

function spill.first_part(host)
  return redis.call('ZRANGE', backlog.index(host), 0, 0)[1]
end

-- Call this when the first part of a backlog may have changed.
function spill.note_gap(host)
  local first = spill.first_part(host)
  hosts.get(host).gap = first and (spill.chunk(first) or {priority = string.sub(first, 2)}).priority
end

local function spend_on(entries)
  local bytes = 0
  for index = 1, #entries do
    bytes = bytes + #entries[index]
  end
  budget.spend(bytes, 3 + math.floor(#entries / REQUESTS_IN_A_STEP))
end

-- Puts what was first in the backlog at the end of the head.
function spill.extend_head(host, priority, entries)
  local record = hosts.get(host)
  call_with_all('RPUSH', list_key(host, priority), entries)
  redis.call('ZADD', key('priorities:' .. host), priority, priority)
  record.queued = record.queued + #entries
  backlog.count(record, -#entries)
  spill.note_gap(host)
  spend_on(entries)
end

-- Brings the head up to `length` from loose lists, as far as the first chunk and as the budget allows.
function spill.promote(host, length)
  local record = hosts.get(host)
  while record.behind and record.queued < length and not budget.is_spent() do
    local first = spill.first_part(host)
    if spill.chunk(first) then
      return
    end
    local list = spill.named_list(first .. ':' .. host)
    local entries = redis.call('LPOP', list.key, budget.requests(length - record.queued))
    local left = redis.call('LLEN', list.key)
    backlog.note_length(list, left + #entries, left)
    spill.extend_head(host, list.priority, entries)
  end
end

-- A drop's twin list has a priority such as 07 or -0: see sift_parts.lua.
local function plain(priority)
  local sign, digits = string.match(priority, '^(-?)0*(.*)$')
  return digits == '' and '0' or sign .. digits
end

-- Shortens the head to `length`, as the budget allows. The rest becomes the start of the backlog.
function spill.demote(host, length)
  local record, priorities = hosts.get(host), key('priorities:' .. host)
  while record.queued > length and not budget.is_spent() do
    local priority = redis.call('ZRANGE', priorities, 0, 0)[1]
    local from, list = list_key(host, priority), backlog.loose_list(FRONT, plain(priority), host)
    local before = redis.call('LLEN', list.key)
    if before == 0 then
      redis.call('RENAME', from, list.key)
      budget.spend(0, 5)
    else
      local entries = redis.call('RPOP', from, budget.requests(record.queued - length))
      call_with_all('LPUSH', list.key, entries)
      spend_on(entries)
    end
    if redis.call('EXISTS', from) == 0 then
      redis.call('ZREM', priorities, priority)
    end
    local after = redis.call('LLEN', list.key)
    backlog.note_length(list, before, after)
    record.queued = record.queued - (after - before)
    backlog.count(record, after - before)
    spill.note_gap(host)
  end
  spill.promote(host, length)  -- A whole list may have been renamed.
end

-- Reads a chunk from the end of a loose list that does not grow, which is the one next to the chunks.
-- It passes over `skipped` entries, and ends with the one that reaches `most_bytes`. Returns msgpack, and how many.
function spill.read_inner(list, skipped, most_bytes, most)
  local found, count, bytes, is_front = {}, 0, 0, list.side == FRONT
  most = math.min(most or CHUNK_REQUESTS, redis.call('LLEN', list.key) - skipped)
  while count < most and bytes < most_bytes do
    local likely = count == 0 and 4 or math.ceil((most_bytes - bytes) * count / bytes)
    local first = skipped + count
    local last = first + math.min(most - count, likely, budget.at_once()) - 1
    local entries = redis.call('LRANGE', list.key, is_front and -last - 1 or first, is_front and -first - 1 or last)
    for index = is_front and #entries or 1, is_front and 1 or #entries, is_front and -1 or 1 do
      if bytes < most_bytes then
        count, bytes = count + 1, bytes + #entries[index]
        found[count] = entries[index]
      end
    end
    budget.spend(0)
  end
  for index = 1, is_front and count / 2 or 0 do
    found[index], found[count + 1 - index] = found[count + 1 - index], found[index]
  end
  budget.spend(bytes, 2 + math.floor(count / REQUESTS_IN_A_STEP))
  return cmsgpack.pack(found), count
end
