-- Estimates the bytes that each part of the run takes, from Redis's own MEMORY USAGE. Of many hosts or keys it
-- measures a sample, which is the same for as long as nothing changes.
--
-- Out: the queue, the seen set, the items, the captures and the hosts; or nothing, if Redis will not say.
--@include existing_run

local SAMPLED_HOSTS, SAMPLED_KEYS = 24, 6
-- Of one key. A list's or a stream's elements are blocks of several kilobytes.
local SAMPLED_BLOCKS, SAMPLED_FIELDS = 20, 400

if type(redis.pcall('MEMORY', 'USAGE', KEYS[1])) ~= 'number' then
  return false
end

local function bytes_of(name, samples)
  return redis.call('MEMORY', 'USAGE', name, 'SAMPLES', samples or SAMPLED_BLOCKS) or 0
end

local function bytes_of_all(prefix, names, samples)
  local bytes = 0
  for _, name in ipairs(names) do
    bytes = bytes + bytes_of(prefix .. name, samples)
  end
  return bytes
end

-- The sum of `measure(index)` over `count` indexes from 0, estimated from evenly spaced ones.
local function sum_over(count, samples, measure)
  local sum, step = 0, math.max(1, count / samples)
  for sample = 1, math.min(count, samples) do
    sum = sum + measure(math.floor((sample - 0.5) * step))
  end
  return sum * step
end

local function member_at(set, index)
  return redis.call('ZRANGE', set, index, index, 'REV')[1]
end

local function queue_of(host)
  local priorities = key('priorities:' .. host)
  return bytes_of(priorities) + sum_over(redis.call('ZCARD', priorities), SAMPLED_KEYS, function(index)
    return bytes_of(key('queue:' .. member_at(priorities, index) .. ':' .. host))
  end)
end

-- Over a set whose scores are the binary digits in a length. A few members may hold most of the queue, and a fair
-- sample would miss them. So each score has a sample of its own.
local function sum_by_rank(set, measure)
  local bytes, first = 0, 0
  while member_at(set, first) do
    local rank = redis.call('ZSCORE', set, member_at(set, first))
    local count = redis.call('ZCOUNT', set, rank, rank)
    bytes = bytes + sum_over(count, SAMPLED_KEYS, function(index)
      return measure(member_at(set, first + index))
    end)
    first = first + count
  end
  return bytes
end

local function short_ready_queues()
  return sum_over(redis.call('ZCARD', key('ready')), SAMPLED_HOSTS, function(index)
    local host = member_at(key('ready'), index)
    return redis.call('ZSCORE', key('longest'), host) and 0 or queue_of(host)
  end)
end

local some_hosts = redis.call('HSCAN', key('hosts'), 0, 'COUNT', SAMPLED_HOSTS)[2]

local function sum_over_hosts(measure)
  local sum = sum_over(#some_hosts / 2, 2 * SAMPLED_HOSTS, function(index)
    return measure(some_hosts[2 * index + 1], cmsgpack.unpack(some_hosts[2 * index + 2]))
  end)
  return sum * redis.call('HLEN', key('hosts')) / math.max(1, #some_hosts / 2)
end

local queue = bytes_of_all(PREFIX, {'seeds', 'delayed', 'suspects', 'aside', 'loose', 'backlogs', 'segments'})
  + sum_over(redis.call('ZCARD', key('deadlines')), SAMPLED_KEYS, function(index)
    return bytes_of(key('leases:' .. member_at(key('deadlines'), index)))
  end)
  + sum_by_rank(key('longest'), queue_of)
  + sum_by_rank(key('loose'), function(name)
    return bytes_of(key('loose:' .. name))
  end)
  + sum_over(redis.call('ZCARD', key('backlogs')), SAMPLED_HOSTS, function(index)
    return bytes_of(key('backlog:' .. member_at(key('backlogs'), index)))
  end)
  + short_ready_queues()
  + sum_over_hosts(function(name, host)
    return (host.listed or host.rank) and 0 or queue_of(name)
  end)
  + sum_over(redis.call('LLEN', key('aside')), SAMPLED_HOSTS, function(index)
    return bytes_of(key('aside:' .. index + 1))
  end)

local seen = bytes_of_all(PREFIX, {'seen', 'item-keys', 'skipped', 'tokens'}, SAMPLED_FIELDS)
  + bytes_of_all(CRAWL_PREFIX, {'pages', 'item-keys'}, SAMPLED_FIELDS)
  + sum_over(run.bloom and run.bloom.blocks or 0, SAMPLED_KEYS, function(block)
    return bytes_of(key('bloom:' .. block))
  end)

local hosts = bytes_of_all(PREFIX, {'hosts', 'limits', 'ready', 'longest', 'shared', 'versions', 'expiries'})
  + sum_over_hosts(function(name)
    return bytes_of_all(key('robots:'), {'http://' .. name, 'https://' .. name})
  end)

return {queue, seen, bytes_of(key('items')), bytes_of(key('captures')), hosts}
