-- What the fleet knows of each host, and which hosts have work that may be fetched.
--
-- hosts   hash: name -> the stored fields below
-- limits  hash: name -> the limits of a host that has its own
-- ready   sorted set: the hosts with queued requests and a free slot, by their next start time
-- longest sorted set: the hosts with long queues, by the number of binary digits in their length
--
-- queued    its requests that can be leased; for `behind`, `gap` and `is_low`, see backlog.lua
-- busy      its slots that workers hold; a download needs one
-- width     its useful concurrency: how many downloads it can keep busy, in thousandths;
--           `run.width` is the sum
-- claimant  a worker that was refused a slot or a start time for a request that it already holds
-- turn_at   its last start time, and `spread`, from -1 to 1, the jitter of the delay after it
-- recent    while it has work: {requests that workers took, fading with time; the last one's time; the first's}
-- rank      its score in `longest`
-- pages     see features/page_limit.lua
-- rest_until, strikes, throttle, crawl_delay, limits: see host_feedback.lua
--@include run

-- For `width` alone: a host with a delay is taken to answer within this time.
local ASSUMED_LATENCY = 1000
local REVIEW_BATCH = 500
local RATE_TIME, LONG_QUEUE = 10000, 256

local hosts, loaded_hosts = {}, {}

function hosts.get(name)
  local host = loaded_hosts[name]
  if not host then
    local stored = redis.call('HGET', key('hosts'), name)
    host = stored and cmsgpack.unpack(stored) or {queued = 0, busy = 0, width = 0}
    loaded_hosts[name] = host
  end
  return host
end

-- Its requests that wait, with those of its backlog.
function hosts.waiting(host)
  return host.queued + (host.behind and run.spill and not run.spill.is_aside and host.behind or 0)
end

local loaded_limits = {}

-- `HostLimits` in state.py.
function hosts.limits(name)
  if run.own_limits > 0 and loaded_limits[name] == nil then
    local own = redis.call('HGET', key('limits'), name)
    loaded_limits[name] = own and cmsgpack.unpack(own)
  end
  local configured, changed = loaded_limits[name] or run.limits, hosts.get(name).limits
  return changed and setmetatable(changed, {__index = configured}) or configured
end

-- The time between the starts of two downloads. Jitter never takes it below what robots.txt asks for.
function hosts.delay(host, limits, spread)
  local delay = math.max(limits.delay, limits.start_delay and (host.throttle or limits.start_delay) or 0)
  return math.max(delay * (1 + limits.jitter * (spread or 0)), limits.obeys_robots and host.crawl_delay or 0)
end

-- When the next download may start. It is not stored, so that a change of the delay holds at once.
function hosts.next_at(host, limits)
  local after_delay = host.turn_at and host.turn_at + hosts.delay(host, limits, host.spread) or 0
  return math.max(now, after_delay, host.rest_until or 0)
end

function hosts.backoff_left(host)
  return math.max(0, (host.rest_until or 0) - now)
end

local function faded(recent)
  return recent[1] * math.exp((recent[2] - now) / RATE_TIME)
end

function hosts.note_taken(host, count)
  local recent = host.recent or {0, now, now}
  host.recent = {faded(recent) + count, now, recent[3]}
end

-- Requests a second, over about the last RATE_TIME.
function hosts.rate(host)
  local span = host.recent and RATE_TIME * (1 - math.exp((host.recent[3] - now) / RATE_TIME))
  return span and 1000 * faded(host.recent) / math.max(span, 1000) or 0
end

-- After a change of limits, touches the next few hosts so that `ready` and `width` follow it.
-- Returns when to go on.
function hosts.review()
  if run.review_cursor then
    local cursor, fields = unpack(redis.call('HSCAN', key('hosts'), run.review_cursor, 'COUNT', REVIEW_BATCH))
    for at = 1, #fields, 2 do
      hosts.get(fields[at])
    end
    run.review_cursor = cursor ~= '0' and cursor or nil
  end
  return run.review_cursor and now or math.huge
end

local function useful_concurrency(host, limits)
  local most = 1000 * math.min(limits.concurrency, hosts.waiting(host) + host.busy)
  local gap = math.max(hosts.delay(host, limits), hosts.backoff_left(host))
  return gap > 0 and math.min(most, math.ceil(1000 * ASSUMED_LATENCY / gap)) or most
end

-- Brings `ready` up to date with the hosts that this script has touched.
function hosts.index()
  for name, host in pairs(loaded_hosts) do
    local limits = hosts.limits(name)
    if host.queued > 0 and host.busy < limits.concurrency then
      if redis.call('ZADD', key('ready'), hosts.next_at(host, limits), name) == 1 then
        wake_workers()
      end
      host.listed = true
    elseif host.listed then
      redis.call('ZREM', key('ready'), name)
      host.listed = nil
    end
  end
end

function hosts.touched()
  return pairs(loaded_hosts)
end

-- Lets a sample of the queue find a trap among very many hosts.
local function rank(name, host)
  local length = hosts.waiting(host)
  local score = length >= LONG_QUEUE and select(2, math.frexp(length)) or nil
  if score and score ~= host.rank then
    redis.call('ZADD', key('longest'), score, name)
  elseif host.rank and not score then
    redis.call('ZREM', key('longest'), name)
  end
  host.rank = score
end

append(on_save, function()
  hosts.index()
  local fields = {}
  for name, host in pairs(loaded_hosts) do
    local useful = useful_concurrency(host, hosts.limits(name))
    run.width, host.width = run.width + useful - host.width, useful
    host.recent = (host.behind or host.queued + host.busy > 0) and host.recent or nil
    rank(name, host)
    append(fields, name)
    append(fields, cmsgpack.pack(host))
  end
  call_with_all('HSET', key('hosts'), fields)
end)
