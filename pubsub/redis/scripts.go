package redis

import "github.com/zero/zero/internal/redisconn"

// Each script's key is a stream. They are scripts because another member must
// not act between their reads and their writes.

// records turns XINFO's lists of names and values into tables.
const records = `
local function records(...)
	local all = {}
	for i, list in ipairs(redis.call('XINFO', ...)) do
		all[i] = {}
		for j = 1, #list, 2 do all[i][list[j]] = list[j+1] end
	end
	return all
end
`

// claimOwn takes a group, a member, a new holder and IDs. It gives the new holder
// those that the member still has, and returns those that another has. They count
// as just delivered if the holder stays the same, and else as long overdue.
var claimOwn = redisconn.NewScript(`
local group, member, holder, lost = ARGV[1], ARGV[2], ARGV[3], {}
for i = 4, #ARGV do
	local id = ARGV[i]
	local pending = redis.call('XPENDING', KEYS[1], group, id, id, 1)[1]
	if pending and pending[2] ~= member then
		lost[#lost+1] = id
	elseif pending and holder == member then
		redis.call('XCLAIM', KEYS[1], group, holder, 0, id, 'JUSTID')
	elseif pending then
		redis.call('XCLAIM', KEYS[1], group, holder, 0, id, 'TIME', 1, 'JUSTID')
	end
end
return lost`)

// trim deletes the entries before the first that some group has not acknowledged.
var trim = redisconn.NewScript(records + `
local function sortable(id)
	local time, sequence = string.match(id, '(%d+)-(%d+)')
	return string.rep('0', 20 - #time) .. time .. string.rep('0', 20 - #sequence) .. sequence
end
local groups, oldest = records('GROUPS', KEYS[1]), nil
if #groups == 0 then return 0 end
for _, group in ipairs(groups) do
	local needed
	if group['pending'] > 0 then
		needed = redis.call('XPENDING', KEYS[1], group['name'])[2]
	else
		local unread = redis.call('XRANGE', KEYS[1], '(' .. group['last-delivered-id'], '+', 'COUNT', 1)[1]
		needed = unread and unread[1]
	end
	if needed and (not oldest or sortable(needed) < sortable(oldest)) then oldest = needed end
end
if oldest then return redis.call('XTRIM', KEYS[1], 'MINID', oldest) end
return redis.call('XTRIM', KEYS[1], 'MAXLEN', 0)`)

// removeMembers takes a group, the start of a name and milliseconds. It removes the
// members so named that have been silent for that long, and hold nothing: Redis
// would never deliver again what they held.
var removeMembers = redisconn.NewScript(records + `
for _, member in ipairs(records('CONSUMERS', KEYS[1], ARGV[1])) do
	if member['pending'] == 0 and (member['idle'] or 0) >= tonumber(ARGV[3]) and string.sub(member['name'], 1, #ARGV[2]) == ARGV[2] then
		redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], member['name'])
	end
end
return 0`)

// countBacklog takes a group, and counts what it has not acknowledged.
var countBacklog = redisconn.NewScript(records + `
for _, group in ipairs(records('GROUPS', KEYS[1])) do
	if group['name'] == ARGV[1] and group['lag'] then return group['lag'] + group['pending'] end
end
return redis.error_reply('ERR the backlog is unknown')`)
