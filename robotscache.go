package polite

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/polite/polite/internal/lru"
)

// robotsCache keeps one set of rules for each origin and agent, and sees to it
// that one refresh serves all who wait for it.
type robotsCache struct {
	sites        *lru.Table[site] // by host, so that a lookup builds no key
	maxSiteBytes int64

	mu      sync.Mutex // guards the map, and the users and refresh of each watch
	watches map[source]*watch
}

// A site is the rules for a host's schemes and agents. It is replaced, never changed.
type site []*rules

const maxRulesPerSite = 256

// Evict implements [lru.Value]. Rules can always be fetched again.
func (site) Evict(time.Time) bool { return true }

// A watch holds the newest rules of one source for the requests that are waiting
// under them. Without it, a ban could be read and evicted before they saw it.
// Requests that go at once need none.
type watch struct {
	key     source
	rules   atomic.Pointer[rules] // may be nil
	users   int
	refresh *refresh // the one under way, or nil
}

func newRobotsCache(budget *lru.Budget, limit int64) *robotsCache {
	return &robotsCache{sites: lru.NewTable[site](budget), maxSiteBytes: limit / 2, watches: map[source]*watch{}}
}

func (c *robotsCache) get(s *source) *rules {
	for _, r := range c.sites.Get(s.host) {
		if r.serves(s) {
			return r
		}
	}
	return nil
}

// newest returns the latest rules that have been read for v, fresh or not, or nil.
func (c *robotsCache) newest(v *visit) *rules {
	if v.watch != nil {
		return cmp.Or(v.watch.rules.Load(), v.rules)
	}
	return c.get(&v.source)
}

func (c *robotsCache) put(r *rules) {
	c.sites.Update(r.source.host, func(all site) (site, int) {
		all = append(slices.DeleteFunc(slices.Clone(all), func(old *rules) bool { return old.serves(&r.source) }), r)
		size := 0
		for _, r := range all {
			size += r.size
		}
		// A site is evicted as a whole, so one that is read for ever more agents must drop its oldest rules itself.
		for len(all) > maxRulesPerSite || len(all) > 2 && int64(size) > c.maxSiteBytes {
			size -= all[0].size
			all = slices.Delete(all, 0, 1)
		}
		return all, size
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.watches[r.source.key()]; w != nil {
		w.rules.Store(r)
	}
}

// watch gives v a watch, unless it has one. It lasts until unwatch.
func (c *robotsCache) watch(v *visit) {
	if v.watch != nil {
		return
	}
	key := v.source.key()
	c.mu.Lock()
	defer c.mu.Unlock()
	if v.watch = c.watches[key]; v.watch == nil {
		v.watch = &watch{key: key}
		v.watch.rules.Store(cmp.Or(c.get(&v.source), v.rules))
		c.watches[key] = v.watch
	}
	v.watch.users++
}

func (c *robotsCache) unwatch(v *visit) {
	if v.watch != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		v.watch.users--
		c.dropIfUnused(v.watch)
	}
}

// joinRefresh returns the refresh of v's rules that is under way. If there is
// none, it returns own, which the caller must then run, or nil if one has just ended.
func (c *robotsCache) joinRefresh(v *visit, own *refresh) *refresh {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := v.watch; w.refresh == nil && c.newest(v) == v.rules {
		w.refresh = own
	}
	return v.watch.refresh
}

func (c *robotsCache) endRefresh(s source) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watches[s.key()]
	w.refresh = nil
	c.dropIfUnused(w)
}

// fetching returns the URL of each robots.txt that is being refreshed, sorted.
func (c *robotsCache) fetching() (urls []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s, w := range c.watches {
		if w.refresh != nil {
			urls = append(urls, s.robotsURL().String())
		}
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}

func (c *robotsCache) dropIfUnused(w *watch) {
	if w.users == 0 && w.refresh == nil {
		delete(c.watches, w.key)
	}
}
