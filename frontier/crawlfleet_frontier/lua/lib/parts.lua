-- The keys that hold requests, as parts that can be read a slice at a time. See `Part` in queue_parts.py.
--@include workers

local MOST_LISTED_WORKERS = 200
-- A run of 0.1.0 does not say how large its requests are. Taking the worst would read them one by one.
local USUAL_MOST_BYTES = 64 * 1024
local SIZE_COMMANDS = {delayed = 'ZCARD', leases = 'HLEN'}
local HOLDS_ENTRIES = {queue = true, loose = true, seeds = true}  -- The others hold requests.

local parts = {}

function parts.size(part)
  return redis.call(SIZE_COMMANDS[part.kind] or 'LLEN', key(part.name))
end

function parts.of_host(host, priority)
  return {name = 'queue:' .. priority .. ':' .. host, kind = 'queue', host = host, priority = priority}
end

-- The names and records of the workers, or of many of them.
function parts.workers()
  local records = {}
  for _, name in ipairs(redis.call('ZRANGE', key('deadlines'), 0, MOST_LISTED_WORKERS - 1)) do
    records[name] = workers.get(name) or nil
  end
  return pairs(records)
end

local function url_in(entry)
  local is_read, _, url = pcall(cmsgpack.unpack_one, entry, 2)  -- After the deaths, and the array's header.
  return is_read and type(url) == 'string' and url or ''
end

-- Up to `count` requests from the index `first` on, as the budget allows. Each has its `url`, its `host` unless
-- it is a seed, and `stored`: its element, or the number of its lease. Only the URL of a payload is decoded.
function parts.read(part, first, count)
  count = budget.requests(count, USUAL_MOST_BYTES)
  local found, stored = {}, {}
  if count == 0 then
    return found
  elseif part.kind == 'leases' then
    stored = {unpack(redis.call('HKEYS', key(part.name)), first + 1, first + count)}
  else
    stored = redis.call(part.kind == 'delayed' and 'ZRANGE' or 'LRANGE', key(part.name), first, first + count - 1)
  end
  budget.spend(0, 1 + math.floor(first / 2000))  -- Redis steps through a list's blocks to reach the index.
  for index, element in ipairs(stored) do
    local host, entry = part.host, part.kind == 'leases' and redis.call('HGET', key(part.name), element) or element
    budget.spend(#entry)
    if not HOLDS_ENTRIES[part.kind] then
      local request = cmsgpack.unpack(entry)
      host, entry = request[1], request[3]
    end
    found[index] = {url = url_in(entry), host = host, stored = element}
  end
  return found
end
