-- FLEET_INCREMENTAL: skips a request whose page gave items in an earlier run.
--
-- pages    the crawl's set of the fingerprints that gave items, each with the second at which it did
-- skipped  in a run that reads sitemaps, the fingerprints that it has skipped, each with 1 while that holds
--@include commit

local pages, skipped

local function crawled_pages()  -- Most runs never use the set.
  pages = pages or digest_set(CRAWL_PREFIX .. 'pages', 4)
  return pages
end

local function skipped_pages()
  skipped = skipped or digest_set(key('skipped'), 1)
  return skipped
end

local function is_current(child)
  local stored = child.max_age and crawled_pages().get(child.fingerprint)
  local second = stored and struct.unpack('<I4', stored)
  return second and now - 1000 * second < child.max_age and second > (child.modified or 0)
end

-- A link may reach a page before the sitemap that says that it has changed.
append(hooks.seen, function(child)
  if (child.modified or 0) > 0 and skipped_pages().get(child.fingerprint) == '1' and not is_current(child) then
    skipped_pages().put(child.fingerprint, '0')
    run.skipped = run.skipped - 1
    return false
  end
  return true
end)

append(hooks.child, function(child)
  if is_current(child) then
    run.skipped = run.skipped + 1
    if child.modified then
      skipped_pages().put(child.fingerprint, '1')
    end
    return false
  end
  return true
end)

append(hooks.page, function(page)
  if page.remember then
    crawled_pages().put(page.remember, struct.pack('<I4', tonumber(clock[1])))
  end
end)
