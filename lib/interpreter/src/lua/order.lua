-- Walks the tables that a script makes by rising index, then in the order in which their other keys
-- were first set. That order is the table's metatable, which scripts cannot reach.
local error, getmetatable, raw_next, rawset, setmetatable, type =
  error, getmetatable, next, rawset, setmetatable, type

local function is_index(key)
  return type(key) == "number" and key >= 1 and key % 1 == 0
end

local function record(order, key)
  if is_index(key) or order.place[key] then return end
  order[#order + 1] = key
  order.place[key] = #order
end

local function add(object, key, value)
  if value == nil then return end
  record(getmetatable(object), key)
  rawset(object, key, value)
end

local constructor = {
  __pow = function(names, object)
    local order = { place = {}, __newindex = add }
    for i = 1, #names do
      if object[names[i]] ~= nil then record(order, names[i]) end
    end
    for key in raw_next, object do record(order, key) end
    return setmetatable(object, order)
  end,
}

function __ordered(names)
  return setmetatable(names, constructor)
end

local function next_index(object, after)
  if after < 2 ^ 53 and object[after + 1] ~= nil then return after + 1 end
  local least
  for key in raw_next, object do
    if is_index(key) and key > after and not (least and least < key) then least = key end
  end
  return least
end

local function ordered_next(object, key)
  local order = getmetatable(object)
  if not (order and order.place) then return raw_next(object, key) end
  local place = 0
  if key == nil or is_index(key) then
    local index = next_index(object, key or 0)
    if index then return index, object[index] end
  else
    place = order.place[key] or error("invalid key to 'next'", 2)
  end
  for i = place + 1, #order do
    local value = object[order[i]]
    if value ~= nil then return order[i], value end
  end
  return nil
end

next = ordered_next

function pairs(object)
  if type(object) ~= "table" then
    error("bad argument #1 to 'pairs' (table expected, got " .. type(object) .. ")", 2)
  end
  return ordered_next, object, nil
end
