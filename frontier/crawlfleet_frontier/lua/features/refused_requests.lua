-- Counts the requests that a worker has refused, because a drop matches them.
--@include commit
--@include drops

append(hooks.page, function(page)
  for pattern, count in pairs(page.refused_by or NONE) do
    local drop = drops.get(pattern)
    drop.refused = drop.refused + count
  end
end)
