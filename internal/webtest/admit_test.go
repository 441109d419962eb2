package webtest

import (
	"errors"
	"fmt"
	"io"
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

func TestBusyWorkerKeepsNobodyElseFromRobots(t *testing.T) {
	for _, allow := range []bool{false, true} {
		t.Run(fmt.Sprint(allow), func(t *testing.T) {
			inFakeTime(t, func(w *web) {
				w.robots, w.page = forAll("Disallow: /no"), sequence(drip(2*time.Minute), status(200))
				opts := polite.Options{Store: newMemoryStore(), MaxTotal: 1, AllowUnreachable: allow}
				busy, idle := w.crawler(opts), w.crawler(opts)
				busy.start(func() { busy.want("http://big.test/", nil) })
				busy.start(func() { busy.want("/", nil) }) // Its refresh waits for a place.
				idle.want("/no", polite.ErrDisallowed)
				busy.finish()
			})
		})
	}
}

func TestNoWaitFailsWhenAPageTakesThePlaceOfAFetch(t *testing.T) {
	for _, path := range []string{"/", "/robots.txt"} {
		t.Run(path, func(t *testing.T) {
			inFakeTime(t, func(w *web) {
				w.robots, w.page = after(sec, status(404)), sequence(drip(time.Hour), status(200))
				c := w.crawler(polite.Options{UserAgent: "Ours", MaxTotal: 1})
				_ = c.Check(w.Context(), "http://a.test/")
				c.start(func() { _ = c.Check(w.Context(), "http://b.test/") }) // A fetch has the place,
				c.queue(1)                                                     // and a page is next.
				c.wantIn(polite.NoWait(w.Context()), "http://c.test"+path, polite.ErrThrottled)
				w.wantNow(2 * sec)
				c.finish()
			})
		})
	}
}

func TestWaitForAPlaceDoesNotAgeTheFile(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots, w.page = forAll("", "Cache-Control: max-age=3600"), sequence(drip(40*time.Minute), status(200))
		c := w.crawler(polite.Options{MaxTotal: 1})
		c.start(func() { c.want("http://big.test/", nil) })
		c.want("/", nil)
		time.Sleep(30 * time.Minute)
		c.want("/", nil)
		w.wantFetchesAt(0, 2400)
	})
}

func TestFailedTryGivesItsRoomBack(t *testing.T) {
	inFakeTime(t, func(w *web) {
		large := "User-agent: *\n" + strings.Repeat("#"+strings.Repeat("x", 1022)+"\n", 17<<10)
		broken := sequence(func(rw http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(rw, large)
			hangUp(rw, r)
		}, after(time.Hour, status(200)))
		w.robots = func(rw http.ResponseWriter, r *http.Request) {
			if r.Host == "broken.test" {
				broken(rw, r)
			} else {
				_, _ = io.WriteString(rw, large[:100<<10])
			}
		}
		c := w.crawler(polite.Options{MaxRobotsBytes: 32 << 20})
		c.start(func() { c.want("http://broken.test/", polite.ErrUnreachable) })
		c.want("/", nil)
		w.wantNow(0)
		c.finish()
	})
}
