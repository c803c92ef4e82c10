-- FLEET_ITEM_KEY: of the items that share a key, only the first is stored.
--
-- item-keys  a set of digests: one for the run and, under FLEET_INCREMENTAL, one for the crawl
--@include commit

local of_run, of_crawl

append(hooks.item, function(item)
  if not item.key then
    return true
  end
  of_run = of_run or digest_set(key('item-keys'))
  of_crawl = of_crawl or (input.incremental and digest_set(CRAWL_PREFIX .. 'item-keys'))
  local is_new = of_run.add(item.key)
  if is_new and of_crawl and not of_crawl.add(item.key) then
    is_new, run.has_history = false, true
  end
  if not is_new and item.json then  -- A push is a copy of an item that has been counted.
    run.duplicate_items = run.duplicate_items + 1
  end
  return is_new
end)
