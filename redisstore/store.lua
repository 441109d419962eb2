-- All of polite.Store, on one key. ARGV[1] names the method. Times are whole
-- microseconds, which Lua's numbers hold exactly. docs/fleet.md has the formats.

local SECOND = 1e6
local DAY = 86400 * SECOND
local CENTURY = 36500 * DAY
local EARLY = 10000 -- a lock may be granted this long before it opens
local LEAD = 4000 -- and claimants come back this much early, which hides their round trip
local LEAST_RETRY = 5000
local GRACE = SECOND -- a place in line outlasts its Retry by this
local LINGER = 60 * SECOND -- a lock outlasts its use by this, in case the next gap is longer
local NOBODY = '='

local key = KEYS[1]
local clock = redis.call('TIME')
local now = clock[1] * SECOND + clock[2]

-- Lua's own conversion would use an exponent.
local function text(n) return string.format('%.0f', n) end

local function span(arg) return math.min(tonumber(arg), CENTURY) end

-- read returns false for no key, and an unreadable value for a key of another type.
local function read()
  local value = redis.pcall('GET', key)
  if type(value) ~= 'table' then return value end
  if value.err:find('WRONGTYPE') then return '' end
  return redis.call('GET', key) -- raises any other error, such as an ACL's refusal
end

local function write(value, lifetime)
  redis.call('SET', key, value, 'PX', text(math.max(math.ceil(lifetime / 1000), 1)))
end

local function load_lock()
  local lock = {sent = 0, gap = 0, paused = 0, holder = NOBODY, since = 0, lease = 0, line = {}}
  local value = read()
  if not value then return lock end
  local sent, gap, paused, holder, since, lease, line = value:match('^1 (%d+) (%d+) (%d+) (%S+) (%d+) (%d+)(.*)$')
  if not sent then
    lock.sent = now -- it may have said that a request has just gone out
    return lock
  end
  -- The bounds keep a clock that was set back, or a damaged number, from shutting a host for good.
  lock.sent, lock.gap = math.min(tonumber(sent), now), span(gap)
  lock.paused = math.min(tonumber(paused), now + DAY)
  lock.holder, lock.since, lock.lease = holder, tonumber(since), math.min(tonumber(lease), now + LINGER)
  if lock.holder ~= NOBODY and lock.lease <= now then
    lock.holder, lock.sent = NOBODY, math.max(lock.sent, lock.lease) -- it may have sent at the last moment
  end
  for id, expires in line:gmatch(' (%S+) (%d+)') do
    if tonumber(expires) > now then table.insert(lock.line, {id = id, expires = tonumber(expires)}) end
  end
  return lock
end

local function save_lock(lock)
  if lock.holder == NOBODY then lock.since, lock.lease = 0, 0 end
  local fields = {'1', text(lock.sent), text(lock.gap), text(lock.paused), lock.holder, text(lock.since), text(lock.lease)}
  local busy = math.max(math.max(lock.sent, lock.lease) + lock.gap, lock.paused)
  for _, place in ipairs(lock.line) do
    table.insert(fields, place.id .. ' ' .. text(place.expires))
    busy = math.max(busy, place.expires)
  end
  if busy + LINGER > now then
    write(table.concat(fields, ' '), busy + LINGER - now)
  else
    redis.call('DEL', key)
  end
end

-- position returns where id stands in line, or would.
local function position(lock, id)
  for i, place in ipairs(lock.line) do
    if place.id == id then return i end
  end
  return #lock.line + 1
end

local function leave_line(lock, id)
  local i = position(lock, id)
  if lock.line[i] then table.remove(lock.line, i) end
end

local methods = {}

function methods.get()
  local value = read() or ''
  local stored, start = value:match('^1 (%d+) ()')
  if not stored or tonumber(stored) > now + DAY then return {} end
  return {text(math.max(now - stored, 0)), value:sub(start)}
end

function methods.set(value, lifetime)
  write('1 ' .. text(now) .. ' ' .. value, span(lifetime))
  return {}
end

function methods.lock(id, gap, lease, queue)
  gap, lease = span(gap), span(lease)
  local lock = load_lock()
  local shut = lock.sent > 0 and math.max(lock.sent + math.max(gap, math.min(lock.gap, DAY)) - now, 0) or 0
  local paused = math.max(lock.paused - now, 0)
  local ahead = position(lock, id) - 1

  if lock.holder == id or lock.holder == NOBODY and ahead == 0 and paused == 0 and shut <= EARLY then
    leave_line(lock, id)
    if lease > 0 then
      if lock.holder ~= id then lock.holder, lock.since = id, now end
      lock.gap, lock.lease = gap, now + lease
    end
    save_lock(lock)
    return {'granted', text(shut), text(paused), '0'} -- only a holder that renews can find a pause
  end

  local retry = math.max(shut - LEAD, paused)
  if lock.holder ~= NOBODY then -- the longer it has been held, the less often it is worth asking
    retry = math.max(retry, gap - LEAD, LEAST_RETRY, math.min((now - lock.since) / 4, SECOND / 2))
  end
  -- Coming back halfway notices those who leave the line, in few round trips.
  if ahead > 0 then
    retry = math.max(retry + math.floor(ahead / 2) * math.max(gap, LEAST_RETRY), gap / 4, LEAST_RETRY)
    retry = math.min(retry, CENTURY)
  end
  if queue == 'true' then lock.line[ahead + 1] = {id = id, expires = now + retry + GRACE} end
  save_lock(lock)
  return {'refused', text(shut), text(paused), text(retry)}
end

function methods.unlock(id, gap)
  local lock = load_lock()
  if lock.holder == id then lock.holder = NOBODY end
  if span(gap) > 0 then lock.sent, lock.gap = now, span(gap) end
  leave_line(lock, id)
  save_lock(lock)
  return {}
end

function methods.pause(length)
  local lock = load_lock()
  lock.paused = math.max(lock.paused, now + span(length))
  save_lock(lock)
  return {}
end

return methods[ARGV[1]](unpack(ARGV, 2))
