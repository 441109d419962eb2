package webtest

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestRequestsForRobotsTxtShareTheLimits(t *testing.T) {
	for _, opts := range []polite.Options{{MaxInFlight: 1, HostKey: polite.ByDomain}, {MaxTotal: 1}} {
		inFakeTime(t, func(w *web) {
			w.robots, w.page = after(sec, forAll("")), after(time.Minute, status(200))
			opts.RobotsTimeout = 2 * sec
			c := w.crawler(opts).queue(1)
			w.sleepUntil(10 * sec)
			c.start(func() { c.want("http://www.a.test/robots.txt", nil) })
			w.wantThrottled(c.get(polite.NoWait(w.Context()), "http://hasty.a.test/"), polite.ReasonMaxInFlight, 10100*ms)
			w.wantThrottled(c.get(w.within(sec), "http://brief.a.test/"), polite.ReasonMaxInFlight, 11100*ms)
			c.want("http://patient.a.test/", nil)
			w.wantFetchesAt(0, 61, 62) // Nobody wanted the other two any more.
			w.wantPagesAt(1, 63)
		})
	}
}

func TestNoWaitWaitsBehindOtherFetches(t *testing.T) {
	for _, opts := range []polite.Options{{MaxInFlight: 1, HostKey: polite.ByDomain}, {MaxTotal: 1}} {
		inFakeTime(t, func(w *web) {
			w.robots, opts.UserAgent = after(sec, forAll("")), "Ours"
			c := w.crawler(opts)
			c.start(func() { _ = c.Check(w.Context(), "http://one.a.test/") })
			if stats := c.Stats(); len(stats.Hosts) > 0 {
				w.Errorf("our fetch is listed: %+v", stats)
			}
			c.wantIn(polite.NoWait(w.Context()), "http://two.a.test/", nil)
			w.wantFetchesAt(0, 1)
		})
	}
}

func TestHeadOfAQueueLeavesItsPlaceToItsRefresh(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots, w.page = after(sec, forAll("")), after(sec, status(200))
		c := w.crawler(polite.Options{MaxTotal: 1, MaxInFlight: 1, CacheTTL: 1}).queue(3)
		c.want("http://b.test/", nil)
		if c.finish(); len(w.pages()) != 4 || w.now() > 10*sec {
			w.Errorf("%d pages in %v", len(w.pages()), w.now())
		}
	})
}

func TestRetryAfterOnRobotsTxtPausesTheFleet(t *testing.T) {
	for _, path := range []string{"/robots.txt", "/"} {
		inFleet(t, sequence(status(403, "Retry-After: 40"), forAll("")), func(w *web, store *memoryStore, _, b *crawler) {
			var paused atomic.Bool
			a := w.crawler(polite.Options{Store: store, OnEvent: func(e polite.Event) { paused.CompareAndSwap(false, e.Kind == polite.EventPaused) }})
			a.start(func() { a.want(path, nil) })
			w.wantThrottled(b.get(polite.NoWait(w.Context()), "/robots.txt"), polite.ReasonPause, 40*sec)
			b.want("/robots.txt", nil)
			a.finish()
			if w.wantFetchesAt(0, 40); paused.Load() != (path == "/robots.txt") || b.Stats().Throttled > 0 {
				w.Errorf("%s: EventPaused is %v, and the stats are %+v", path, paused.Load(), b.Stats())
			}
		})
	}
}

func TestLaterHopIsNotSentToAPausedHost(t *testing.T) {
	inFleet(t, sequence(forAll(""), status(301, "Location: http://a.test/b.txt")), func(w *web, _ *memoryStore, a, b *crawler) {
		w.page = status(429, "Retry-After: 500")
		a.want("/", nil)
		err := b.get(w.Context(), "http://b.test/")
		if at, _ := polite.RetryAt(err); !errors.Is(err, polite.ErrUnreachable) || time.Until(at) != 500*sec {
			w.Errorf("got %v", err)
		}
		w.wantPagesAt(0)
	})
}

func TestStalledFilesDoNotHoldUpAHealthyOne(t *testing.T) {
	for stalled, took := range map[int]time.Duration{100: 0, 257: 30 * sec} {
		inFakeTime(t, func(w *web) {
			padding := strings.Repeat("# padding\n", 7000)
			w.robots = func(rw http.ResponseWriter, r *http.Request) {
				forAll(padding+map[string]string{"a.test": strings.Repeat(padding, 9) + "Disallow: /"}[r.Host])(rw, r)
				if r.Host == "a.test" {
					return
				}
				drip(time.Hour)(rw, r)
			}
			c := w.crawler(polite.Options{})
			for i := range stalled {
				c.start(func() { c.want(fmt.Sprintf("http://host%d.test/", i), polite.ErrUnreachable) })
			}
			c.want("/", polite.ErrDisallowed)
			w.wantNow(took) // With the room full it has to wait, but that is no part of its RobotsTimeout.
			c.finish()
		})
	}
}
