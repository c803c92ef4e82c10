-- What every script starts with: its input, Redis's clock, and the run's state.
--
-- KEYS[1] is the state's key. The run's other keys share its prefix, and so its hash tag.
-- ARGV[1] is the input, in msgpack. Times are in milliseconds.

local PREFIX = string.sub(KEYS[1], 1, -#'state' - 1)
local CRAWL_PREFIX = string.match(PREFIX, '^.*}:')
local input = cmsgpack.unpack(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- The fields are those of `State` in state.py, under their stored names: `lead` is the leader, `verdict` the
-- outcome, `width` the useful concurrency, and `bell` the length of the wake-up stream.
local run = redis.call('GET', KEYS[1])
run = run and cjson.decode(run)

local function key(name)
  return PREFIX .. name
end

-- Lua's stack takes about 8,000 values. The step is even, so that pairs stay together.
local function call_with_all(command, target, values)
  local last_reply
  for first = 1, #values, 4000 do
    last_reply = redis.call(command, target, unpack(values, first, math.min(first + 3999, #values)))
  end
  return last_reply
end

local function append(list, value)
  list[#list + 1] = value
end

local function is_idle()
  return run.seeded and run.queued == 0 and run.leased == 0
end

-- When the script saves, it adds to the wake-up stream, on which workers with nothing to do block.
local has_news = false
local function wake_workers()
  has_news = true
end

-- Libraries gather their writes and make them here, the last one included first.
local on_save = {}

local function save()
  for index = #on_save, 1, -1 do
    on_save[index]()
  end
  if has_news then
    run.bell = run.bell + 1
    redis.call('XADD', key('bell'), 'MAXLEN', 1, '0-' .. run.bell, '', '')
  end
  local state = cjson.encode(run)
  redis.call('SET', KEYS[1], state)
  return state
end
