-- How much one script may still read or move. Redis serves nobody else while a script runs, and `maxmemory`
-- does not hold it back. So a loop over stored data stops once the budget is spent, and a later script goes on.
--@include run

local MAX_REQUEST_BYTES, BUDGET_BYTES = 8 * 1024 * 1024, 2 * 1024 * 1024

local budget = {}
local steps_left, bytes_left = 2000, BUDGET_BYTES
local largest_request = run.largest_request or MAX_REQUEST_BYTES  -- A run of 0.1.0 does not say.

function budget.spend(bytes, steps)
  steps_left, bytes_left = steps_left - (steps or 1), bytes_left - bytes
end

function budget.is_spent()
  return steps_left <= 0 or bytes_left <= 0
end

-- Call this for each request that is stored: no command tells an element's size without reading it.
function budget.note_request(bytes)
  if bytes > largest_request then
    largest_request, run.largest_request = bytes, bytes
  end
end

-- How many of `count` requests one command may read. `guess` is their most bytes, where the run does not say.
function budget.requests(count, guess)
  local largest = run.largest_request or guess or largest_request
  return budget.is_spent() and 0 or math.min(count, steps_left, math.ceil(bytes_left / (largest + 1)))
end

-- How many requests one command may read, however much is left.
function budget.at_once()
  return math.ceil(BUDGET_BYTES / (largest_request + 1))
end
