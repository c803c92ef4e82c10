-- Finds the segments that neither this run nor a later one needs. Such a segment is used up, or its writer never
-- came to note it, or it is of a queue that this run did not take over. Only a rollback can make it needed again.
--
-- In:  `segments`, that are in the store; `grace`; `number`, this run's. Or `forget`, those that are being deleted.
-- Out: {segment, since when, ...} of those that have been condemned for `grace`.
--@include existing_run

if input.forget then
  return call_with_all('ZREM', key('condemned'), input.forget)
end

redis.call('ZREMRANGEBYSCORE', key('drafts'), 0, now - input.grace)  -- Their writers are refused from now on.
local holders = {key('segments')}
for _, later in ipairs(redis.call('ZRANGE', CRAWL_PREFIX .. 'runs', '(' .. input.number, '+inf', 'BYSCORE')) do
  append(holders, CRAWL_PREFIX .. later .. ':segments')
end

local function is_needed(segment)
  for _, holder in ipairs(holders) do
    if redis.call('HEXISTS', holder, segment) == 1 then
      return true
    end
  end
  return redis.call('ZSCORE', key('drafts'), segment)
end

local due = {}
for _, segment in ipairs(input.segments) do
  if is_needed(segment) then
    redis.call('ZREM', key('condemned'), segment)
  else
    redis.call('ZADD', key('condemned'), 'NX', now, segment)
    local since = tonumber(redis.call('ZSCORE', key('condemned'), segment))
    if since + input.grace <= now then
      append(due, segment)
      append(due, since)
    end
  end
end
return due
