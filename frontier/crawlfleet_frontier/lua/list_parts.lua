-- Lists some parts of the queue, each with its size.
--
-- In:  one of these:
--      `hosts`, each {name, first, count}: the host's parts from the `first` on, in their order. With
--      `spread`, those of its backlog are taken from all over it;
--      `aside`, {first, count}: those that a retry has set aside;
--      nothing: the seeds, the delayed requests, the suspects and each worker's leases.
-- Out: msgpack of the parts, and of how many lists each of the hosts has, for as many as the budget allows.
--@include existing_run
--@include parts
--@include spill

local found, lists = {}, {}

local function add(part)
  part.size = part.size or parts.size(part)
  budget.spend(#part.name)
  append(found, (part.size > 0 or part.kind == 'leases') and part or nil)
end

local function add_of_backlog(host, first, last)
  for _, name in ipairs(redis.call('ZRANGE', backlog.index(host), first, last)) do
    local chunk = spill.chunk(name)
    add({
      name = chunk and name or 'loose:' .. name .. ':' .. host, kind = chunk and 'chunk' or 'loose', host = host,
      size = chunk and chunk.count, is_aside = run.spill.is_aside,
    })
  end
end

if input.hosts then
  for _, wanted in ipairs(input.hosts) do
    if budget.is_spent() then
      break
    end
    local host, first, count = unpack(wanted)
    for _, priority in ipairs(redis.call('ZRANGE', key('priorities:' .. host), first, first + count - 1, 'REV')) do
      add(parts.of_host(host, priority))
    end
    local in_head = redis.call('ZCARD', key('priorities:' .. host))
    local in_backlog = run.spill and redis.call('ZCARD', backlog.index(host)) or 0
    if input.spread and in_backlog > count then
      for index = 0, count do  -- With both ends, where the long loose lists are.
        local at = math.floor(index * (in_backlog - 1) / count)
        add_of_backlog(host, at, at)
      end
    elseif in_backlog > 0 and (input.spread or first + count > in_head) then
      add_of_backlog(host, math.max(0, first - in_head), input.spread and -1 or first + count - 1 - in_head)
    end
    append(lists, in_head + in_backlog)
    budget.spend(0, 2)
  end
elseif input.aside then
  local first, count = unpack(input.aside)
  for index, packed in ipairs(redis.call('LRANGE', key('aside'), first, first + count - 1)) do
    local was = cmsgpack.unpack(packed)
    add({name = 'aside:' .. first + index, kind = was.host and 'queue' or was.name, host = was.host, is_aside = true})
  end
  append(lists, redis.call('LLEN', key('aside')))
else
  for _, kind in ipairs({'seeds', 'delayed', 'suspects'}) do
    add({name = kind, kind = kind})
  end
  for name, record in parts.workers() do
    add({name = 'leases:' .. name, kind = 'leases', ignores_drops = not record.obeys_drops})
  end
end
return cmsgpack.pack({found, lists})
