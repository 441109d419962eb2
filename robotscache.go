package polite

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/polite/polite/internal/fleet"
	"github.com/polite/polite/internal/lru"
	"github.com/polite/polite/internal/pace"
	"github.com/polite/polite/internal/robots"
)

// robotsCache keeps one set of rules for each origin and agent, and runs one
// refresh for all who wait for it.
type robotsCache struct {
	sites        *lru.Table[site] // by host, so that a lookup builds no key
	maxSiteBytes int64

	mu        sync.Mutex
	refreshes map[source]*refresh // those under way
}

// A site is the rules for a host's schemes and agents. It is replaced, never changed.
type site []*rules

const maxRulesPerSite = 256

func (site) Evict(time.Time) bool { return true }

// A refresh is a fetch of robots.txt, or a reading of it from the Store.
type refresh struct {
	done  chan struct{} // closed once the others are set
	rules *rules
	err   error // errHostPaused, or the Store's
}

func (c *robotsCache) get(s *source) *rules {
	for _, r := range c.sites.Get(s.host) {
		if r.serves(s) {
			return r
		}
	}
	return nil
}

func (c *robotsCache) put(r *rules) {
	c.sites.Update(r.source.host, func(all site) (site, int) {
		all = append(slices.DeleteFunc(slices.Clone(all), func(old *rules) bool { return old.serves(&r.source) }), r)
		size := 0
		for _, r := range all {
			size += r.size
		}
		// A site is evicted as a whole, so one that is asked as ever more agents must shed some itself.
		for len(all) > maxRulesPerSite || len(all) > 2 && int64(size) > c.maxSiteBytes {
			size -= all[0].size
			all = slices.Delete(all, 0, 1)
		}
		return all, size
	})
}

func (c *robotsCache) fetching() (urls []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.refreshes {
		urls = append(urls, s.robotsURL().String())
	}
	slices.Sort(urls)
	return slices.Compact(urls)
}

// findRules sets v.rules to rules that have a policy.
func (t *Transport) findRules(v *visit) error {
	if err := v.cancelled(); err != nil {
		return err
	}
	// If the cache has evicted the rules of a queued request, its own will do while they are fresh.
	if cached := t.robots.get(&v.source); cached != nil {
		v.rules = cached
	}
	if v.rules == nil || !v.now.Before(v.rules.expires) {
		if err := t.renewRules(v); err != nil {
			return err
		}
	}
	if v.rules.policy == nil {
		return unreachable(v.url(), v.rules.Failure)
	}
	return nil
}

// renewRules replaces v.rules, which are missing or stale, unless the old copy must do for now.
func (t *Transport) renewRules(v *visit) error {
	if settings := t.settings.lookup(v.source); settings.Robots != nil {
		v.rules = t.suppliedRules(cloneSource(v.source), settings.Robots)
		t.robots.put(v.rules)
		return nil
	}
	for {
		hasCopy := v.rules != nil && v.rules.HasCopy(v.now)
		if until := t.hosts.Paused(v.queue); until.After(v.now) {
			if hasCopy {
				return nil // the request is checked again when its turn comes
			}
			if err := t.sitOutPause(v, until); err != nil {
				return err
			}
			continue
		}
		r := t.refresh(v)
		if hasCopy && v.rules.Failure != nil {
			return nil
		}
		if err := v.block(r.done, time.Time{}); err != nil {
			return err
		}
		switch {
		case r.err == nil:
			v.rules = r.rules
			return nil
		case !errors.Is(r.err, errHostPaused):
			return &ThrottledError{URL: v.url(), RetryAt: v.now.Add(fleet.StoreRetry), Reason: ReasonStore, Err: r.err}
		}
	}
}

// sitOutPause waits for the end of a pause outside the queue, which only requests with rules may join.
func (t *Transport) sitOutPause(v *visit, until time.Time) error {
	pastMaxPause := until.Sub(v.now) > t.opts.MaxPause
	if refusal := v.patience().Judge(pace.Forecast{At: until, Reason: pace.ReasonPause, PastMaxPause: pastMaxPause}, v.now); refusal != nil {
		return throttled(v.url(), refusal)
	}
	return v.block(nil, until)
}

// refresh returns the refresh of v's rules that is under way, or starts one.
func (t *Transport) refresh(v *visit) *refresh {
	c, key := &t.robots, v.source
	key.agent = strings.ToLower(key.agent)
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.refreshes[key]; r != nil {
		return r
	}
	r := &refresh{done: make(chan struct{}), rules: c.get(&v.source)}
	if r.rules != nil && r.rules != v.rules && v.now.Before(r.rules.expires) {
		close(r.done) // one ended just now
		return r
	}
	c.refreshes[key] = r
	f := fetcher{t: t, source: cloneSource(v.source), userAgent: v.userAgent, queue: v.queue}
	go func(old *rules) {
		defer close(r.done)
		// It outlives any one request, and takes nothing from their contexts.
		ctx, cancel := context.WithTimeout(context.Background(), t.opts.RobotsTimeout)
		defer cancel()
		if r.rules, r.err = f.load(ctx, old); r.err == nil {
			c.put(r.rules)
		}
		c.mu.Lock()
		delete(c.refreshes, key)
		c.mu.Unlock()
		t.reportFetch(&f)
	}(v.rules)
	return r
}

// load returns the rules that follow old, which may be nil.
func (f *fetcher) load(ctx context.Context, old *rules) (*rules, error) {
	var previous robots.Record
	if old != nil {
		previous = old.Record
	}
	if f.t.opts.Store == nil {
		return f.t.newRules(f.source, f.fetch(ctx, previous), old), nil
	}
	shared, err := f.fetchForFleet(ctx)
	if err != nil {
		return nil, err
	}
	if shared.Failure != nil && previous.Fetched.After(shared.Fetched) {
		shared.Copy = previous.Copy // the Store has lost what we still know
	}
	return f.t.newRules(f.source, shared, old), nil
}

// cloneSource keeps the cache from holding on to a request's whole URL and header.
func cloneSource(s source) source {
	return source{strings.Clone(s.scheme), strings.Clone(s.host), strings.Clone(s.via), strings.Clone(s.agent)}
}

// A fetcher runs one refresh.
type fetcher struct {
	t         *Transport
	source    source
	userAgent string
	queue     string
	event     *Event // what to report, once a fetch has ended
}

// fetch asks the site, and returns the record that follows old.
func (f *fetcher) fetch(ctx context.Context, old robots.Record) robots.Record {
	start, u := time.Now(), f.source.robotsURL()
	u.Host = cmp.Or(f.source.via, u.Host)
	rec, status := robots.Fetch(ctx, robots.Request{
		URL: u, Host: f.source.host, UserAgent: f.userAgent, Base: f.t.base,
		MaxBytes: f.t.opts.MaxRobotsBytes, Timeout: f.t.opts.RobotsTimeout, BeforeRetry: f.checkPause,
	}, old)
	f.event = &Event{Kind: EventFetched, Host: f.queue, URL: f.source.robotsURL().String(), StatusCode: status, Duration: time.Since(start)}
	if rec.Failure != nil {
		f.event.Kind, f.event.Err = EventRefreshFailed, unreachable(f.event.URL, rec.Failure)
	}
	return rec
}

// checkPause gives up the tries that are left if the host has asked for a pause since the first.
func (f *fetcher) checkPause(*http.Request) error {
	if time.Now().Before(f.t.hosts.Paused(f.queue)) {
		return errHostPaused
	}
	return nil
}

// fetchForFleet returns the fleet's record of a robots.txt, which we fetch if nobody else does.
func (f *fetcher) fetchForFleet(ctx context.Context) (robots.Record, error) {
	name := f.source.scheme + "://" + f.source.host
	if f.source.via != "" {
		name += "@" + f.source.via
	}
	return f.t.fleet.Record(ctx, fleet.File{
		Name: name, TTL: f.t.opts.CacheTTL, MaxBytes: f.t.opts.MaxRobotsBytes,
		Fetch: func(old robots.Record) (robots.Record, error) {
			if err := f.learnFleetPause(); err != nil {
				return old, err
			}
			return f.fetch(ctx, old), nil
		},
	})
}

// errHostPaused ends a refresh that found the fleet's pause on its host, which is then ours too.
var errHostPaused = errors.New("the host is paused")

func (f *fetcher) learnFleetPause() error {
	paused, err := f.t.fleet.Paused(f.queue)
	if err != nil || paused <= 0 {
		return err
	}
	f.t.hosts.Pause(f.queue, paused)
	return errHostPaused
}
