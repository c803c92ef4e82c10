-- Adds a page's captures to the capture log, from which the hand-over takes them. See captures.py.
--
-- captures  list: each capture that the store lacks, as its worker packed it
-- archive   hash: `pages`, how many of the run's pages were archived; and for each writer of `LooseCaptures`,
--           how many it has added. The hash exists if the run has an archive.
--@include commit

local unwritten, pages = {}, 0

local function added_by(writer)
  return tonumber(redis.call('HGET', key('archive'), writer)) or 0
end

append(hooks.check, function(message)
  local loose = message.captures
  if loose and loose.after > 0 and added_by(loose.writer) < loose.after then
    return 'CAPTURESLOST Redis has lost downloads of this worker from the archive. Once restarted, it fetches them again'
  end
end)

append(hooks.page, function(page)
  if page.captures then
    pages = pages + (page.status and 1 or 0)
    for _, capture in ipairs(page.captures) do
      append(unwritten, capture)
    end
  end
end)

append(on_save, function()
  local loose = input.captures
  if loose and loose.captures[1] then
    local added = added_by(loose.writer)
    for index = added - loose.after + 1, #loose.captures do
      append(unwritten, loose.captures[index])
    end
    redis.call('HSET', key('archive'), loose.writer, math.max(added, loose.after + #loose.captures))
  end
  if loose or pages > 0 then
    redis.call('HINCRBY', key('archive'), 'pages', pages)
  end
  call_with_all('RPUSH', key('captures'), unwritten)
end)
