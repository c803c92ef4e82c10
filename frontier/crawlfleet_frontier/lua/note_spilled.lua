-- Puts the chunks of a segment that has been written in the place of their requests.
--
-- The writer may have been frozen for any time, and Redis may have come back behind. So the segment must still be
-- a draft, which no sweep deletes, and each chunk counts only if its requests are still where they were read.
--
-- In:  segment; `chunks`, each a `_Written` of spill.py; `pattern`, of the drop that has left requests out.
-- Out: how many requests left Redis or their old chunk, and how many of those were dropped.
--@include existing_run
--@include spill

local MIDDLE = 2 ^ 39  -- Of the positions. Those before it count down.

local is_drafted = redis.call('ZREM', key('drafts'), input.segment) == 1  -- Fence.
local drop = input.pattern and run.drops and run.drops[input.pattern]
if not (is_drafted and run.spill and spill.may_move()) or (input.pattern and not (drop and drop.in_force)) then
  return {0, 0}
end

-- Each of the next two takes the requests out of their place. It returns their host, priority and position.
local function take_from_list(written)
  local list = spill.named_list(written.list)
  local packed, count = spill.read_inner(list, 0, written.read_bytes, written.read)
  local is_same = redis.sha1hex(packed) == written.digest  -- Fence.
  if is_same then
    local before, is_front = redis.call('LLEN', list.key), list.side == FRONT
    redis.call('LTRIM', list.key, is_front and 0 or count, is_front and -count - 1 or -1)
    backlog.note_length(list, before, before - count)
    run.spill.serial, run.spill.written = run.spill.serial + 1, run.spill.written + written.count
    return list.host, list.priority, string.format('%010x', MIDDLE + (is_front and -1 or 1) * run.spill.serial)
  end
end

local function take_from_chunk(written)
  if redis.call('ZREM', backlog.index(written.host), written.part) == 1 then
    local old = spill.chunk(written.part)
    spill.count_chunk(old, -1)
    return written.host, old.priority, old.position
  end
end

local moved, dropped, changed = 0, 0, {}
for _, written in ipairs(input.chunks) do
  local host, priority, position
  if written.part then
    host, priority, position = take_from_chunk(written)
  elseif not changed[written.list] then  -- A list's later chunks were read behind its earlier ones.
    host, priority, position = take_from_list(written)
    changed[written.list] = not host
  end
  if host and written.count > 0 then
    local part = string.format(
      '=%s %s %s %d %d %d %d', position, priority, input.segment, written.offset, written.length, written.count,
      written.bytes)
    backlog.add_part(host, priority, part)
    spill.count_chunk(spill.chunk(part), 1)
  end
  if host and written.count < written.read then
    backlog.count(hosts.get(host), written.count - written.read)
    spill.note_gap(host)
    dropped = dropped + written.read - written.count
  end
  moved = moved + (host and written.read or 0)
end

if dropped > 0 then
  local counter = run.spill.is_aside and 'set_aside' or 'queued'
  run[counter], drop.removed, run.active_at = run[counter] - dropped, drop.removed + dropped, now
  run.spill.is_aside = run.spill.is_aside and run.spill.behind > 0
  wake_workers()  -- The run may be idle now.
end
save()
return {moved, dropped}
