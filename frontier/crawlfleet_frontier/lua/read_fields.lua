-- Reads what features/fields.lua has counted.
--
-- Out: the run's items; the index, or nothing; the counts; the examples.
--@include existing_run

local function all(name)
  return redis.call('HGETALL', key('fields:' .. name))
end

return {run.items, redis.call('GET', key('fields:index')), all('counts'), all('examples')}
