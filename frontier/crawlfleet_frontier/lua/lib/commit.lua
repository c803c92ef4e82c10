-- Stores what a finished request gave, all of it and once. See `Commit` in messages.py.
--
-- Each file in features/ adds its own part through `hooks`:
--
-- hooks.check(message)    may return an error, which refuses the whole sync before anything is written
-- hooks.seen(child)       returns false to let a request through although the dupefilter has seen it
-- hooks.duplicate(child)  runs for a request that the dupefilter drops
-- hooks.child(child)      returns false to drop a request; the hooks after it never see that request
-- hooks.item(item)        returns false to drop an item
-- hooks.stored(item)      runs for an item that no hook has dropped
-- hooks.page(page)        runs once the page's requests and items are stored
--
-- A staged commit comes in pieces, each in a script of its own, with `_Piece` in staging.py as `input`. A large
-- page is cut too: `hooks.page` sees each part, and the last part has all the page's other fields.
-- Each part has the page's `url`, and the `shapes` of its own items.
--@include workers
--@include dupefilter
--@include items

local NONE = {}

local hooks = {check = {}, seen = {}, duplicate = {}, child = {}, item = {}, stored = {}, page = {}}
local tokens

local function passes(filters, value)
  for index = 1, #filters do
    if not filters[index](value) then
      return false
    end
  end
  return true
end

local function notify(listeners, value)
  for index = 1, #listeners do
    listeners[index](value)
  end
end

local function check_message(message)
  for _, check in ipairs(hooks.check) do
    local problem = check(message)
    if problem then
      return problem
    end
  end
end

local function queue_child(child)
  if child.wait then
    queue.add_later(child.host, child.priority, child.entry, child.wait)
  else
    queue.add(child.host, child.priority, child.entry, child.to_front)
  end
end

local function commit_page(page)
  for _, child in ipairs(page.children or NONE) do
    if child.fingerprint and not seen.add(child.fingerprint) and not child.even_if_seen
      and passes(hooks.seen, child) then
      run.duplicates = run.duplicates + 1
      notify(hooks.duplicate, child)
    elseif passes(hooks.child, child) then
      queue_child(child)
    end
  end
  for _, item in ipairs(page.items or NONE) do
    if passes(hooks.item, item) then
      items.add(item)
      notify(hooks.stored, item)
    end
  end
  notify(hooks.page, page)
end

-- `first` is the index of the first page in its commit, and `counted` tells which pages before it counted.
-- Returns whether a local request is among those that count.
local function commit_pages(pages, first, counted)
  local has_local = false
  for index, page in ipairs(pages) do
    counted[first + index] = (not page.parent or counted[page.parent + 1])
      and (not page.fingerprint or seen.add(page.fingerprint))
    if counted[first + index] then
      commit_page(page)
      has_local = has_local or page.parent
    end
  end
  return has_local
end

-- A commit counts once: while its lease holds, or the first time that its token comes.
local function claim(worker, commit)
  if commit.lease then
    return workers.acknowledge(worker, commit.lease)
  end
  tokens = tokens or digest_set(key('tokens'))
  return tokens.add(commit.token)
end

-- Returns whether the commit counted.
local function apply_commit(worker, commit)
  if not claim(worker, commit) then
    return false
  end
  local was_queued = run.queued
  local has_fetched = commit_pages(commit.pages, 0, {}) or commit.lease
  if has_fetched or run.queued > was_queued then  -- A repeat from `spider_idle` starts no new idle period.
    run.active_at = now
  end
  return true
end
