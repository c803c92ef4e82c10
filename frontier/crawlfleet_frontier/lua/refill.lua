-- Puts chunks that were read from the store at the end of their hosts' heads. Each counts only while it is the
-- first part of its backlog, so it counts once, whoever else has read it and however long ago.
--
-- In:  `chunks`, each {host, part, msgpack of its entries}, and no more than plan_refill.lua has named.
-- Out: how many requests it has moved.
--@include existing_run
--@include spill

if not (backlog.is_open() and spill.may_move()) then
  return 0
end

local was_behind = run.spill.behind
for _, loaded in ipairs(input.chunks) do
  local host, part, packed = unpack(loaded)
  local chunk = spill.chunk(part)
  if redis.call('ZSCORE', backlog.index(host), part) then
    spill.promote(host, math.huge)  -- The loose lists that come before it.
  end
  local is_next = spill.first_part(host) == part  -- Fence.
  if is_next then
    redis.call('ZREM', backlog.index(host), part)
    spill.count_chunk(chunk, -1)
    spill.extend_head(host, chunk.priority, cmsgpack.unpack(packed))
  end
end
save()
return was_behind - run.spill.behind
