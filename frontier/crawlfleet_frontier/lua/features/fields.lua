-- Counts the fields of the items that are stored. The hand-over's fields/shapes.py describes a shape, and its
-- `Tally` counts in the same way. Each class and each field gets a number when it first comes, if there is room.
--
-- fields:index     msgpack. For each class: `id`, `urls`, the groups' `sizes`, those that are `crowded`, and
--                  `fields`: path -> {number, group, how many examples it has}
-- fields:counts    hash: 'CLASS' or 'FIELD MARKS' -> items; 'earlier' -> those of the runs that this one continues
-- fields:examples  hash: 'FIELD' -> the msgpack of URLs at which it is empty
--@include commit

local MOST_CLASSES, MOST_IN_GROUP, MOST_NESTED, MOST_URLS = 20, 200, 2000, 3
local TOP, REQUIRED = '*', 'required'

local in_order, by_shape, of_page = {}, {}, {}

local function extend(kept, urls)
  local before = #kept
  for _, url in ipairs(urls) do
    if #kept < MOST_URLS and url ~= kept[1] and url ~= kept[2] then
      append(kept, url)
    end
  end
  return #kept > before
end

append(hooks.stored, function(item)
  if item.shape then
    append(of_page, item.shape)
  end
end)

append(hooks.page, function(page)
  if #of_page == 0 then
    return
  end
  local shapes, urls = {}, {page.url}
  for shape, number in pairs(page.shapes) do
    shapes[number] = shape
  end
  for _, number in ipairs(of_page) do
    local shape = shapes[number]
    if not by_shape[shape] then
      by_shape[shape] = {shape = shape, items = 0, urls = {}}
      append(in_order, by_shape[shape])
    end
    by_shape[shape].items = by_shape[shape].items + 1
    extend(by_shape[shape].urls, urls)
  end
  of_page = {}
end)

local index, has_changed
local sums = {}

local function add(name, items)
  sums[name] = (sums[name] or 0) + items
end

local function next_number()
  index.last, has_changed = index.last + 1, true
  return index.last
end

local function class_of(name)
  name = (index.classes[name] or index.class_count < MOST_CLASSES) and name or '(others)'
  if not index.classes[name] then
    index.classes[name] = {id = next_number(), urls = {}, sizes = {}, crowded = {}, fields = {}}
    index.class_count = index.class_count + 1
  end
  return index.classes[name]
end

local function is_listed(class, group)
  return group == TOP or group == REQUIRED or class.fields[string.sub(group, 1, -3)]
end

local function crowd(class, group)
  has_changed = has_changed or not class.crowded[group]
  class.crowded[group] = true
end

local function add_examples(field, urls)
  local kept = field[3] > 0 and cmsgpack.unpack(redis.call('HGET', key('fields:examples'), field[1])) or {}
  if extend(kept, urls) then
    redis.call('HSET', key('fields:examples'), field[1], cmsgpack.pack(kept))
    field[3], has_changed = #kept, true
  end
end

local function admit(class, group, path)
  local size, is_nested = class.sizes[group] or 0, group ~= TOP and group ~= REQUIRED
  if group ~= REQUIRED and (size >= MOST_IN_GROUP or is_nested and index.nested >= MOST_NESTED) then
    return crowd(class, group)
  end
  class.sizes[group], index.nested = size + 1, index.nested + (is_nested and 1 or 0)
  class.fields[path] = {next_number(), group, 0}
  add_examples(class.fields[path], class.urls)  -- No item before this one has had it.
  return class.fields[path]
end

local function count(alike, wanting)
  local name, groups, crowded = unpack(cjson.decode(alike.shape))
  local class, filled = class_of(name), {}
  add(class.id, alike.items)
  if not wanting[class] then
    wanting[class] = {}
    for _, field in pairs(class.fields) do
      wanting[class][field] = field[3] < MOST_URLS or nil
    end
  end
  for _, group in ipairs(groups) do
    for _, pair in ipairs(is_listed(class, group[1]) and group[2] or NONE) do
      local field = class.fields[pair[1]] or admit(class, group[1], pair[1])
      if field then
        add(field[1] .. ' ' .. pair[2], alike.items)
        filled[field], wanting[class][field] = pair[2] % 2 == 1, field[3] < MOST_URLS or nil
      end
    end
  end
  for _, group in ipairs(crowded) do
    if is_listed(class, group) then
      crowd(class, group)
    end
  end
  for field in pairs(#alike.urls > 0 and wanting[class] or NONE) do
    if not filled[field] then
      add_examples(field, alike.urls)
      wanting[class][field] = field[3] < MOST_URLS or nil
    end
  end
  has_changed = extend(class.urls, alike.urls) or has_changed
end

append(on_save, function()
  if #in_order == 0 then
    return
  end
  index = redis.call('GET', key('fields:index'))
  index = index and cmsgpack.unpack(index) or {classes = {}, class_count = 0, nested = 0, last = 0}
  local wanting = {}  -- For each class, the fields that have room for more examples.
  for _, alike in ipairs(in_order) do
    count(alike, wanting)
  end
  for name, items in pairs(sums) do
    redis.call('HINCRBY', key('fields:counts'), name, items)
  end
  if has_changed then
    redis.call('SET', key('fields:index'), cmsgpack.pack(index))
  end
  in_order, by_shape, sums = {}, {}, {}
end)
