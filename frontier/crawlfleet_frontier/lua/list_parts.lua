-- Lists some parts of the queue, each with its size.
--
-- In:  one of these:
--      `hosts`, each {name, first, count}: the host's lists from the `first` on, the highest priority first;
--      `aside`, {first, count}: those that a retry has set aside;
--      nothing: the seeds, the delayed requests, the suspects and each worker's leases.
-- Out: msgpack of the parts, and of how many lists each of the hosts has, for as many as the budget allows.
--@include existing_run
--@include parts

local found, lists = {}, {}

local function add(part)
  part.size = parts.size(part)
  budget.spend(#part.name)
  append(found, (part.size > 0 or part.kind == 'leases') and part or nil)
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
    append(lists, redis.call('ZCARD', key('priorities:' .. host)))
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
