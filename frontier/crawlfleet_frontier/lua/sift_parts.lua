-- Takes a drop's requests out of some parts of the queue, as far as the budget allows. The caller judges the
-- URLs: one call asks about them, and the next brings the answers. Between two calls, every request is in a
-- place where workers of any release find it, so the caller may stop at any time.
--
-- Taking an element out of the middle of a list takes a time that grows with the list, so a list is only ever
-- changed at its ends. A host's list is renamed to its twin, whose priority is the same number in a spelling
-- that is served just after it, and the requests that stay move back, in order. Any other list is rotated.
--
-- In:  pattern; `unwanted` and `wanted`, the answers; `parts`, in which `size` is how many requests are yet
--      to be judged, and `kept` how many have stayed.
-- Out: how many it removed; msgpack of the parts that are left; the URLs that it asks about.
--      Or 'ended', or 'undone'.
--@include existing_run
--@include parts

local drop = run.drops and run.drops[input.pattern]
if run.phase ~= 'running' then
  return 'ended'
elseif not (drop and drop.in_force) then
  return 'undone'
end

local is_wanted, asked, removed = {}, {}, 0
for name, verdict in pairs({wanted = true, unwanted = false}) do
  for _, url in ipairs(input[name]) do
    is_wanted[url] = verdict
  end
end

-- The next requests of a part, up to the first that has no answer: those that stay, and those that go.
local function judge(part, first, count)
  local kept, doomed, is_blocked = {}, {}, false
  for _, request in ipairs(parts.read(part, first, count)) do
    is_blocked = is_blocked or is_wanted[request.url] == nil
    if is_blocked then
      append(asked, request.url)
    else
      append(is_wanted[request.url] and kept or doomed, request.stored)
    end
  end
  return kept, doomed, is_blocked
end

local function count_removed(part, count)
  removed = removed + count
  if part.is_aside then
    run.set_aside = run.set_aside - count
  elseif part.kind == 'leases' then
    run.leased = run.leased - count
  elseif part.host then
    run.queued, hosts.get(part.host).queued = run.queued - count, hosts.get(part.host).queued - count
  else
    run.queued, run[part.kind] = run.queued - count, run[part.kind] - count
  end
end

local function move_to_tail(from, to, kept, doomed)
  redis.call('LTRIM', key(from.name), #kept + #doomed, -1)
  call_with_all('RPUSH', key(to.name), kept)
end

local function list_if_filled(part)
  if parts.size(part) > 0 then
    redis.call('ZADD', key('priorities:' .. part.host), part.priority, part.priority)
  else
    redis.call('ZREM', key('priorities:' .. part.host), part.priority)
  end
end

-- Of equal priorities the greater spelling is served first: 7 before 07, -7 before -07, and 0 before -0.
local function list_and_twin(part)
  local sign, digits = string.match(part.priority, '^(-?)0*(.*)$')
  if digits == '' then
    return parts.of_host(part.host, '0'), parts.of_host(part.host, '-0')
  end
  return parts.of_host(part.host, sign .. digits), parts.of_host(part.host, sign .. '0' .. digits)
end

-- Each of the next two takes one step, and returns whether the part is done, and whether it needs answers.
local function sift_host_list(part)
  local list, twin = list_and_twin(part)
  if not part.is_renamed and parts.size(twin) == 0 then  -- A twin that an earlier caller has left goes first.
    part.is_renamed = true
    if parts.size(list) > 0 then
      redis.call('RENAME', key(list.name), key(twin.name))
    end
  end
  local kept, doomed, is_blocked = judge(twin, 0, math.huge)
  move_to_tail(twin, list, kept, doomed)
  count_removed(part, #doomed)
  list_if_filled(list)
  list_if_filled(twin)
  budget.spend(0, 4)
  return part.is_renamed and parts.size(twin) == 0, is_blocked
end

local function sift_other(part)
  local remove = ({delayed = 'ZREM', leases = 'HDEL'})[part.kind]
  local kept, doomed, is_blocked = judge(part, remove and part.kept or 0, part.size)
  if remove then
    call_with_all(remove, key(part.name), doomed)
  else
    move_to_tail(part, part, kept, doomed)
  end
  count_removed(part, #doomed)
  part.size, part.kept = part.size - #kept - #doomed, (part.kept or 0) + #kept
  return part.size == 0 or (#kept + #doomed == 0 and not is_blocked), is_blocked
end

local left = {}
for _, part in ipairs(input.parts) do
  local sift, is_done, is_blocked = part.priority and sift_host_list or sift_other, false, false
  while not is_done and not is_blocked and not budget.is_spent() do
    is_done, is_blocked = sift(part)
  end
  append(left, not is_done and part or nil)
end

if removed > 0 then
  drop.removed, run.active_at = drop.removed + removed, now
  wake_workers()  -- The run may be idle now.
end
save()
return {removed, cmsgpack.pack(left), asked}
