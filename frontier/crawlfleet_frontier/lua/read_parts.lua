-- Reads slices of the queue's parts, in order, as far as the budget allows.
--
-- In:  `slices`, each {part, first, count}.
-- Out: for each slice that it has begun, {1 if it has ended it, {url, host, ...}}.
--@include existing_run
--@include parts

local replies = {}
for _, slice in ipairs(input.slices) do
  local part, first, count = unpack(slice)
  local rows, got, has_ended = {}, 0, count == 0
  while not has_ended and not budget.is_spent() do
    local requests = parts.read(part, first + got, count - got)
    for _, request in ipairs(requests) do
      append(rows, request.url)
      append(rows, request.host or '')
    end
    got = got + #requests
    has_ended = got == count or #requests == 0
  end
  append(replies, {has_ended and 1 or 0, rows})
  if not has_ended then
    break
  end
end
return replies
