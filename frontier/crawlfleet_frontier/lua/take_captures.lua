-- Reads on in the capture log, or drops the captures that the store has. See features/captures.lua.
--
-- captures-cursor  {holder, read, stored}. The list starts with the capture after `stored`.
--
-- `read` is the last that the holder was given. A Redis that comes back behind has a prefix of its history, so
-- while it has that number, the captures up to it are those that the holder read.
--
-- In:  `worker`, the leader, or none for a run that is done; holder; `read`, unless the holder is new;
--      `bytes`, about how many to read; `is_stored`, to drop all that has been read.
-- Out: nothing if the holder has lost the cursor; {} if the run has no archive; or else
--      {stored, the run's captures, its pages that were not archived, the next captures}.
--@include existing_run

local MOST_CAPTURES = 2000

if not (input.worker and run.lead == input.worker or (not input.worker and run.phase == 'done')) then
  return nil
end
local archived_pages, saved = redis.call('HGET', key('archive'), 'pages'), redis.call('GET', key('captures-cursor'))
local cursor = saved and cmsgpack.unpack(saved) or {stored = 0}
if input.read and (cursor.holder ~= input.holder or cursor.read ~= input.read) then
  return nil
elseif not archived_pages then
  return {}
end
cursor.holder, cursor.read = input.holder, input.read or cursor.stored

if input.is_stored then
  redis.call('LTRIM', key('captures'), cursor.read - cursor.stored, -1)
  cursor.stored = cursor.read
end
local last, captures, bytes = cursor.stored + redis.call('LLEN', key('captures')), {}, 0
while cursor.read < last and bytes < input.bytes and #captures < MOST_CAPTURES do
  local first = cursor.read - cursor.stored
  for _, capture in ipairs(redis.call('LRANGE', key('captures'), first, first + 7)) do
    append(captures, capture)
    cursor.read, bytes = cursor.read + 1, bytes + #capture
  end
end
if cmsgpack.pack(cursor) ~= saved then
  redis.call('SET', key('captures-cursor'), cmsgpack.pack(cursor))
end
return {cursor.stored, last, run.pages - archived_pages, captures}
