-- Reads the run's counts and warnings. Each of them is bounded where it is written.
--
-- In:  kinds.
-- Out: the run's pages by the class of their status; the warnings; for each kind, {key, count, example} of
--      each of its keys; the drops.
--@include existing_run

local kinds = {}
for _, kind in ipairs(input.kinds) do
  local rows, fields = {}, redis.call('HGETALL', key('counts:' .. kind))
  for at = 1, #fields, 2 do
    append(rows, {fields[at], tonumber(fields[at + 1]), redis.call('HGET', key('examples:' .. kind), fields[at])})
  end
  append(kinds, rows)
end
return {cjson.encode(run.responses), redis.call('HVALS', key('warnings')), kinds, cjson.encode(run.drops or {})}
