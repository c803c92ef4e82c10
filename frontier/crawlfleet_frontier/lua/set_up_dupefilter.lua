-- Chooses the run's dupefilter, and begins to take over from the run before. Only the first call does anything.
-- What takes longer is left in `run.setup`, for continue_setup.lua.
--
-- In:  `Setup` in dupefilter.py; `previous`, the number of a run that is stopped and has no leases,
--      if this one takes or frees something of it; `room`, the bytes that Redis has free, if known;
--      `continues`, if that run was cut short.
-- Out: the state, or nothing where the Bloom filter does not fit.
--@include existing_run
--@include budget
--@include drops

if run.filter_by then
  return cjson.encode(run)
elseif redis.call('EXISTS', key('hosts')) == 1 then
  -- Redis lost the first call in a crash, and the run has gone on with a queue and an exact filter.
  run.filter_by = input.filter_by
  return save()
end

local function old_key(name)
  return CRAWL_PREFIX .. input.previous .. ':' .. name
end

local function move(name)
  if redis.call('EXISTS', old_key(name)) == 1 then
    redis.call('RENAME', old_key(name), key(name))
  end
end

local function bytes_of(bloom)
  return bloom and bloom.blocks * bloom.block_bits / 8 or 0
end

local function blocks_of(bloom)
  return bloom and bloom.blocks or 0
end

local old = input.previous and redis.call('GET', old_key('state'))
old = old and cjson.decode(old)
local old_bloom, carries_over = old and old.bloom, old and input.persist
local needed = carries_over and 0 or bytes_of(input.bloom) - bytes_of(old_bloom)
if input.room and needed > input.room then
  return false
end

if carries_over and input.continues then
  run.continues, old.was_continued = input.previous, true
  for _, name in ipairs({'fields:index', 'fields:counts', 'fields:examples'}) do  -- The summary goes on too.
    redis.call('COPY', old_key(name), key(name))
  end
  redis.call('HINCRBY', key('fields:counts'), 'earlier', old.items)
  for pattern, earlier in pairs(old.drops or {}) do  -- They hold no longer, but the output still lacks their items.
    local drop = drops.get(pattern)
    drop.removed, drop.refused = drop.removed + earlier.removed, drop.refused + earlier.refused
  end
end
if carries_over then
  run.has_history = not input.continues or old.has_history
  run.bloom = old_bloom
  for block = 0, blocks_of(old_bloom) - 1 do
    move('bloom:' .. block)
  end
  move('seen')
  for _, kind in ipairs({'delayed', 'suspects'}) do  -- Seeds are all that this run can have yet.
    move(kind)
    run[kind], run.queued, old.queued, old[kind] = old[kind], run.queued + old[kind], old.queued - old[kind], 0
  end
  if old.spill then  -- Each host's backlog follows with its head.
    for _, name in ipairs({'backlogs', 'segments'}) do
      move(name)
    end
    run.spill, run.queued, old.queued = old.spill, run.queued + old.spill.behind, old.queued - old.spill.behind
    old.spill = nil
  end
  run.serial = old.serial
  budget.note_request(old.largest_request or MAX_REQUEST_BYTES)
  redis.call('UNLINK', old_key('ready'))
  run.setup = {previous = input.previous, cursor = '0', blocks_to_free = 0, blocks_to_make = 0}
elseif input.bloom or old_bloom then
  run.bloom = input.bloom
  run.setup = {
    previous = input.previous, blocks_to_free = blocks_of(old_bloom), blocks_to_make = blocks_of(input.bloom),
  }
end
if run.setup then
  run.leased = run.leased + 1  -- So that no worker, of any release, finds the run idle.
end
if old then
  old.bloom = nil
  redis.call('SET', old_key('state'), cjson.encode(old))
end
run.filter_by = input.filter_by
return save()
