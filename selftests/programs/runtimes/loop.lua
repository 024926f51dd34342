-- SPDX-License-Identifier: GPL-2.0-only
-- Calls, allocation and collection, for as many seconds as the argument says.
local function make(i)
	return { number = i, text = tostring(i), third = math.floor(i / 3) }
end

local function fibonacci(n)
	return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

local kept = {}
while os.clock() < tonumber(arg[1]) do
	for i = 1, 20000 do
		kept[i] = make(i)
	end
	fibonacci(26)
end
