-- Keeps what the leader makes of the run's items.
--
-- checks  JSON, which is `Checks` in the store's fields.py
--
-- In:  json.
--@include existing_run

redis.call('SET', key('checks'), input.json)
