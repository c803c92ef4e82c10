-- The patterns whose requests the run does not fetch. `run.drops` has `Drop` of state.py for each.
-- Lua has no regular expressions, so the workers and the command do the matching.
--@include run

local drops = {}

-- It makes the record if Redis has lost it, so that no request is refused without one.
function drops.get(pattern)
  run.drops = run.drops or {}
  run.drops[pattern] = run.drops[pattern] or {in_force = false, changed_at = 0, removed = 0, refused = 0}
  return run.drops[pattern]
end

-- Takes back from a worker what a Redis that came back behind has lost. The later change wins.
function drops.restore(known)
  for pattern, theirs in pairs(known) do
    local drop = drops.get(pattern)
    if theirs.changed_at > drop.changed_at then
      drop.in_force, drop.changed_at = theirs.in_force, theirs.changed_at
      wake_workers()
    end
  end
end
