package polite

import (
	"container/list"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/patrickmn/go-cache"
)

// memory bounds the bytes in a set of tables, by evicting what has gone unused
// for longest. Only writers take its lock, so a warm request never waits for it.
type memory struct {
	limit int64
	clock atomic.Int64 // ticks whenever an entry joins the back of order

	mu    sync.Mutex // guards the fields below, and every write to a table
	used  int64      // the size of the entries in order
	order list.List  // of *entry, oldest first
	busy  list.List  // of *entry that were due to go but are in use; not counted
}

// A tenant is a value in a table.
type tenant interface {
	// vacate reports whether the value may be forgotten now. If so, it will be.
	vacate(now time.Time) bool
}

type entry struct {
	key     string
	value   tenant
	size    int64
	usedAt  atomic.Int64 // by memory.clock
	shard   *shard
	list    *list.List
	element *list.Element
}

// entryBytes is an entry, its list element, and its slot in a map that has just grown.
const entryBytes = 80 + 48 + 96

// A table is a map on go-cache. That has one lock and no bound on size, so a
// table uses many small ones, without expiry or a janitor.
type table struct {
	memory *memory
	seed   maphash.Seed
	shards [64]shard
}

type shard struct {
	cache   atomic.Pointer[cache.Cache]
	deletes int // since cache was made
}

func (m *memory) newTable() *table {
	t := &table{memory: m, seed: maphash.MakeSeed()}
	for i := range t.shards {
		t.shards[i].cache.Store(cache.New(cache.NoExpiration, 0))
	}
	return t
}

func (t *table) shard(key string) *shard {
	return &t.shards[maphash.String(t.seed, key)%uint64(len(t.shards))]
}

func (s *shard) get(key string) *entry {
	found, _ := s.cache.Load().Get(key)
	e, _ := found.(*entry)
	return e
}

// get returns the value under key, or nil.
func (t *table) get(key string) tenant {
	e := t.shard(key).get(key)
	if e == nil {
		return nil
	}
	if now := t.memory.clock.Load(); e.usedAt.Load() != now {
		e.usedAt.Store(now)
	}
	return e.value
}

// update stores and returns what change makes of the value under key, which may be nil.
func (t *table) update(key string, change func(old tenant) (value tenant, size int)) tenant {
	m, s := t.memory, t.shard(key)
	m.mu.Lock()
	defer m.mu.Unlock()
	var old tenant
	if e := s.get(key); e != nil {
		old = e.value
		m.unlink(e)
	}
	value, size := change(old)
	e := &entry{key: key, value: value, size: int64(entryBytes + len(key) + size), shard: s}
	m.makeRoom(e.size)
	m.link(e, &m.order)
	s.cache.Load().Set(key, e, cache.NoExpiration)
	return value
}

// each calls f for every value, under no lock.
func (t *table) each(f func(key string, value tenant)) {
	for i := range t.shards {
		for key, item := range t.shards[i].cache.Load().Items() {
			f(key, item.Object.(*entry).value)
		}
	}
}

func (m *memory) size() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

func (m *memory) makeRoom(size int64) {
	now := time.Now()
	// Two misses for each new entry keep up with the busy list, and cost little.
	for misses, budget := 0, min(m.busy.Len(), 4096); budget > 0 && misses < 2; budget-- {
		if !m.reviewOldest(&m.busy, now) {
			misses++
		}
	}
	for m.used+size > m.limit && m.order.Len() > 0 {
		m.reviewOldest(&m.order, now)
	}
}

// reviewOldest keeps the front of a list if it was used lately or can't go yet, and else evicts it.
func (m *memory) reviewOldest(from *list.List, now time.Time) (evicted bool) {
	e := from.Front().Value.(*entry)
	m.unlink(e)
	switch {
	case m.clock.Load()-e.usedAt.Load() < int64(m.order.Len()/2):
		m.link(e, &m.order)
	case !e.value.vacate(now):
		m.link(e, &m.busy)
	default:
		e.shard.delete(e.key)
		return true
	}
	return false
}

func (m *memory) link(e *entry, to *list.List) {
	e.list, e.element = to, to.PushBack(e)
	if to == &m.order {
		m.used += e.size
		m.clock.Add(1)
	}
}

func (m *memory) unlink(e *entry) {
	e.list.Remove(e.element)
	if e.list == &m.order {
		m.used -= e.size
	}
}

func (s *shard) delete(key string) {
	c := s.cache.Load()
	c.Delete(key)
	// A Go map never shrinks, so copy it once more has left it than remains.
	if s.deletes++; s.deletes > c.ItemCount()+16 {
		s.cache.Store(cache.NewFrom(cache.NoExpiration, 0, c.Items()))
		s.deletes = 0
	}
}
