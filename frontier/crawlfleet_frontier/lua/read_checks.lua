-- Out: what write_checks.lua has kept, or nothing.
--@include existing_run

return redis.call('GET', key('checks'))
