-- Turns Lua's libraries into those that scripts get. Limits are checked between instructions, so
-- every C function that can loop for long is replaced, or made to call back into Lua.
local host = ...
local error, floor, select, type = error, math.floor, select, type
local concat, insert, sort, sub = table.concat, table.insert, table.sort, string.sub
local pcall, setmetatable, tonumber, tostring, unpack = pcall, setmetatable, tonumber, tostring, unpack

local function refuse(name)
  error(name .. " is not available to interpreter scripts", 3)
end

local function withhold(library, prefix, names)
  for _, name in ipairs(names) do
    library[name] = function() refuse(prefix .. name) end
  end
end

local function expect(value, wanted, name)
  if type(value) ~= wanted then
    error(name .. ": expected a " .. wanted .. ", got " .. type(value), 3)
  end
end

withhold(_G, "", {
  "collectgarbage", "dofile", "gcinfo", "getfenv", "getmetatable", "load", "loadfile", "loadstring",
  "module", "newproxy", "rawequal", "rawget", "rawset", "setfenv", "setmetatable",
})
withhold(string, "string.", { "dump", "gsub", "rep" })
withhold(table, "table.", { "foreach", "foreachi", "setn" })

os = setmetatable({ date = host.date, time = os.time }, {
  __index = function(_, name) refuse("os." .. tostring(name)) end,
})
coroutine = nil
setmetatable(_G, {
  __index = function(_, name)
    if name == "io" or name == "coroutine" or name == "package" then refuse(name) end
  end,
})

local modules = { kube = host.kube, math = math, os = os, string = string, table = table }
function require(name)
  if not modules[name] then refuse("module " .. tostring(name)) end
  return modules[name]
end

-- host.caught raises again if a limit has been passed.
local function settled(ok, ...)
  if ok then return true, ... end
  return false, host.caught((...))
end

function _G.pcall(...)
  return settled(pcall(...))
end

-- Lua's own would run the handler inside the interrupted hook, where nothing stops it.
function xpcall(body, handler)
  local function handled(ok, ...)
    if ok then return true, ... end
    return false, (select(2, settled(pcall(handler, (...)))))
  end
  return handled(settled(pcall(body)))
end

-- Lua's own rounds numbers to 14 digits.
local function show(value)
  if type(value) == "number" then return host.numeral(value) end
  return tostring(value)
end
_G.tostring = show

function print(...)
  local parts = { ... }
  for i = 1, select("#", ...) do parts[i] = sub(show(parts[i]), 1, 1000) end
  host.print(concat(parts, " "))
end

-- Karmada's takes nil and booleans for %s.
local format = string.format
function string.format(template, ...)
  local values, count = { ... }, select("#", ...)
  for i = 1, count do
    if values[i] == nil or type(values[i]) == "boolean" then values[i] = tostring(values[i]) end
  end
  local ok, text = settled(pcall(format, template, unpack(values, 1, count)))
  if not ok then error("string.format: " .. text, 2) end
  return text
end

-- Lua's own overflows on a range of 2^31.
function _G.unpack(list, first, last)
  expect(list, "table", "unpack")
  first, last = tonumber(first or 1), tonumber(last or #list)
  if not (first > -2 ^ 30 and first < 2 ^ 30 and last > -2 ^ 30 and last < 2 ^ 30) then
    error("too many results to unpack", 2)
  end
  return unpack(list, first, last)
end

function table.insert(list, ...)
  expect(list, "table", "table.insert")
  if select("#", ...) ~= 2 then return insert(list, ...) end
  local position, value = ...
  position = floor(position)
  for i = #list, position, -1 do list[i + 1] = list[i] end
  list[position] = value
end

function table.remove(list, position)
  expect(list, "table", "table.remove")
  local last = #list
  position = floor(position or last)
  if position < 1 or position > last then return end
  local removed = list[position]
  for i = position, last do list[i] = list[i + 1] end
  return removed
end

function table.sort(list, before)
  expect(list, "table", "table.sort")
  if #list >= 2 ^ 30 then error("table.sort: the table has gaps", 2) end
  sort(list, function(a, b)
    if before then return before(a, b) end
    return a < b
  end)
end

string.find, string.match = host.find, host.match

function string.gmatch(text, pattern)
  local from = 1
  local function advance(next_from, ...)
    from = next_from or from
    return ...
  end
  return function() return advance(host.gmatch(text, pattern, from)) end
end
string.gfind = string.gmatch
