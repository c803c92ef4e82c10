-- Puts a drop in force, or undoes it.
--
-- In:  pattern, in_force; `most`, how many patterns a run may have.
-- Out: 'done'; 'ended'; 'too many'; or 'unknown', for undoing what is not in force.
--@include existing_run
--@include drops

local known, count = run.drops and run.drops[input.pattern], 0
for _ in pairs(run.drops or {}) do
  count = count + 1
end
if run.phase ~= 'running' then
  return 'ended'
elseif not input.in_force and not (known and known.in_force) then
  return 'unknown'
elseif not known and count >= input.most then
  return 'too many'
end
local drop = drops.get(input.pattern)
drop.in_force, drop.changed_at = input.in_force, math.max(now, drop.changed_at + 1)
wake_workers()
save()
return 'done'
