package webtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/polite/polite"
)

// A randomSite changes its robots.txt at every fetch, and judges what arrives by the last one that it served.
type randomSite struct {
	banned      string
	delay       time.Duration
	lastPage    time.Time
	pausedUntil time.Time
	pages       int
}

// TestRandomCrawls checks the promise at the server, through cancels, deadlines,
// slow dials, dropped connections, pauses, refreshes and eviction.
func TestRandomCrawls(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { inFakeTime(t, func(w *web) { randomCrawl(w, seed) }) })
	}
}

func randomCrawl(w *web, seed uint64) {
	var mu sync.Mutex // guards the server's dice and sites
	dice, sites := rand.New(rand.NewPCG(seed, 1)), map[string]*randomSite{"h0.test": {}, "h1.test": {}, "h2.test": {}}
	// Dials and refreshes both take time, and no client can recall a request that is between the two.
	slowDials := seed%2 == 0
	w.robots = func(rw http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		s := sites[r.Host]
		if s.delay == 0 || !slowDials {
			s.banned, s.delay = fmt.Sprint("/", dice.IntN(4)), time.Duration(1+dice.IntN(6))*500*ms
		}
		forAll(fmt.Sprintf("Disallow: %s\nCrawl-delay: %g", s.banned, s.delay.Seconds()))(rw, r)
	}
	w.page = func(rw http.ResponseWriter, r *http.Request) {
		mu.Lock()
		s, now := sites[r.Host], time.Now()
		if strings.HasPrefix(r.URL.Path, s.banned) || now.Sub(s.lastPage) < s.delay || now.Before(s.pausedUntil) {
			w.Errorf("at %v, %s%s reached %+v", w.now(), r.Host, r.URL.Path, *s)
		}
		s.lastPage = now
		s.pages++
		answer := after(time.Duration(dice.IntN(3000))*ms, status(200))
		if roll := dice.IntN(12); roll == 0 {
			answer = hangUp
		} else if roll == 1 {
			answer, s.pausedUntil = status(429, "Retry-After: 4"), now.Add(4*sec)
		}
		mu.Unlock()
		answer(rw, r)
	}
	if slowDials {
		w.dialDelay = func() time.Duration {
			mu.Lock()
			defer mu.Unlock()
			return time.Duration(dice.IntN(2500)) * ms
		}
	}

	plan := rand.New(rand.NewPCG(seed, 2))
	opts := polite.Options{CacheTTL: 7*sec + 1, MaxInFlight: 1 + plan.IntN(4), DelayFromResponse: plan.IntN(4) == 0}
	if slowDials {
		opts.MaxCacheBytes = 2000
	}
	c := w.crawler(opts)
	for range 80 {
		url := fmt.Sprintf("http://h%d.test/%d", plan.IntN(3), plan.IntN(4))
		start, patience, kind := time.Duration(plan.Int64N(int64(time.Minute))), time.Duration(plan.Int64N(int64(10*sec))), plan.IntN(6)
		c.background.Go(func() {
			time.Sleep(start)
			ctx, cancel := context.WithCancel(w.Context())
			defer cancel()
			switch kind {
			case 0:
				time.AfterFunc(patience, cancel)
			case 1:
				ctx = w.within(patience)
			case 2:
				ctx = polite.NoWait(ctx)
			}
			if err := c.get(ctx, url); kind > 2 && (errors.Is(err, polite.ErrThrottled) || errors.Is(err, polite.ErrUnreachable)) {
				w.Errorf("a patient request got %v", err)
			}
		})
	}
	c.finish()
	time.Sleep(time.Minute)
	if busy := c.Stats().Hosts; len(busy) > 0 || len(w.pages()) < 20 {
		w.Errorf("%d pages arrived, and these hosts stay busy: %+v", len(w.pages()), busy)
	}
}
