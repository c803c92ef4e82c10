-- Announces a segment, and reads the chunks for it from loose lists. The requests stay where they are.
--
-- In:  segment; `bytes` and `chunk_bytes`, about the most of all and of each; `least_bytes`, which are worth a
--      segment; `lists`, their names, or else it takes the longest.
-- Out: {name of the list, count, bytes, ...}; and the chunks' msgpack, joined. A busy Redis sends a reply of many
--      strings 64 KB at a time, and serves every other client in between.
--@include existing_run
--@include spill

local MOST_LISTS = 400
local NOTHING = {{}, ''}

local cuts, contents, bytes = {}, {}, 0
if not (run.spill and spill.may_move()) then
  return NOTHING
end
local names = input.lists or redis.call('ZRANGE', key('loose'), 0, MOST_LISTS - 1, 'REV')
for _, name in ipairs(names) do
  local list, skipped = spill.named_list(name), 0
  local length = redis.call('LLEN', list.key)
  while skipped < length and bytes < input.bytes and not budget.is_spent() do
    local packed, count = spill.read_inner(list, skipped, input.chunk_bytes)
    append(cuts, name)
    append(cuts, count)
    append(cuts, #packed)
    append(contents, packed)
    skipped, bytes = skipped + count, bytes + #packed
  end
end
if bytes < input.least_bytes and #names < MOST_LISTS and not budget.is_spent() then
  return NOTHING
end
redis.call('ZADD', key('drafts'), now, input.segment)
return {cuts, table.concat(contents)}
