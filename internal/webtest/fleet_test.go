package webtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/polite/polite"
)

// inFleet runs f with two workers that share a store.
func inFleet(t *testing.T, robots http.HandlerFunc, f func(w *web, store *memoryStore, a, b *crawler)) {
	t.Helper()
	inFakeTime(t, func(w *web) {
		w.robots = robots
		opts := polite.Options{UserAgent: "Ours", Store: newMemoryStore(), CacheTTL: time.Hour}
		a, b := w.crawler(opts), w.crawler(opts)
		f(w, opts.Store.(*memoryStore), a, b)
		a.finish()
		b.finish()
	})
}

func TestFleetHasOneFetchAndOnePace(t *testing.T) {
	inFleet(t, after(20*sec, forAll("Crawl-delay: 1\nDisallow: /no")), func(w *web, _ *memoryStore, a, b *crawler) {
		a.queue(3)
		b.queue(3).finish()
		a.finish()
		b.want("/no", polite.ErrDisallowed)
		w.wantFetchesAt(0) // the lease was renewed all the while
		w.wantPagesAt(20, 21, 22, 23, 24, 25)
	})
}

func TestFleetCostsTwoCallsARequestAndNoneAVerdict(t *testing.T) {
	inFleet(t, forAll("Crawl-delay: 1\nDisallow: /no"), func(w *web, store *memoryStore, a, _ *crawler) {
		a.want("/", nil)
		synctest.Wait()
		before := store.calls
		a.queue(5).finish()
		if a.want("/no", polite.ErrDisallowed); store.calls-before != 10 {
			w.Errorf("five requests took %d calls", store.calls-before)
		}
	})
}

func TestFleetSharesFailuresAndRefreshes(t *testing.T) {
	robots := sequence(status(503, "Retry-After: 60"), forAll("Disallow: /no", `ETag: "1"`), status(304), status(503, "Retry-After: 60"))
	inFleet(t, robots, func(w *web, store *memoryStore, a, b *crawler) {
		a.want("/", polite.ErrUnreachable)
		time.Sleep(10 * sec)
		if err, _ := errors.AsType[*polite.UnreachableError](b.get(w.Context(), "/")); err == nil || err.StatusCode != 503 || time.Until(err.RetryAt) != 50*sec {
			w.Errorf("got %#v", err)
		}
		w.sleepUntil(time.Minute)
		for _, workers := range [][2]*crawler{{a, b}, {b, a}, {a, w.crawler(polite.Options{Store: store, CacheTTL: time.Hour})}} {
			workers[0].want("/no", polite.ErrDisallowed)
			time.Sleep(30 * sec)
			workers[1].want("/no", polite.ErrDisallowed)
			time.Sleep(time.Hour - 30*sec)
		}
		if w.wantFetchesAt(0, 60, 3660, 7260); w.fetches()[2].Header.Get("If-None-Match") != `"1"` {
			w.Error("the other worker's refresh was not conditional")
		}
		store.restart()
		a.want("/no", polite.ErrDisallowed) // its own copy still stands in
		time.Sleep(sec)
		a.want("/no", polite.ErrDisallowed)
	})
}

func TestFleetPauseStopsPagesAndFetches(t *testing.T) {
	inFleet(t, forAll(""), func(w *web, store *memoryStore, a, b *crawler) {
		w.page = sequence(status(429, "Retry-After: 100"), status(200))
		a.want("/", nil)
		w.wantThrottled(b.get(polite.NoWait(w.Context()), "/"), polite.ReasonPause, 100*sec)
		a.start(func() { w.crawler(polite.Options{Store: store}).want("https://a.test/", nil) })
		store.restart()
		b.want("/", nil) // it had learnt of the pause
		a.finish()
		w.wantFetchesAt(0, 100)
		w.wantPagesAt(0, 100, 100)
	})
}

func TestRefusedRequestHasLeftTheFleetsLine(t *testing.T) {
	inFleet(t, forAll(""), func(w *web, store *memoryStore, a, b *crawler) {
		w.page, store.latency = status(429, "Retry-After: 3600"), time.Millisecond
		a.want("/", nil)
		b.want("/", polite.ErrThrottled)
		store.mu.Lock()
		defer store.mu.Unlock()
		for key, lock := range store.locks {
			if len(lock.line) > 0 {
				w.Errorf("if the process exits now, it leaves a place in the line of %s", key)
			}
		}
	})
}

func TestEmptyRestartKeepsAKnownGap(t *testing.T) {
	inFleet(t, forAll("Crawl-delay: 10"), func(w *web, store *memoryStore, a, b *crawler) {
		a.want("/", nil)
		w.wantThrottled(b.get(polite.NoWait(w.Context()), "/"), polite.ReasonDelay, 10*sec)
		store.restart()
		b.want("/", nil)
		w.wantPagesAt(0, 10)
	})
}

func TestFrozenStoreFailsTheWholeQueuePromptly(t *testing.T) {
	inFleet(t, forAll(""), func(w *web, store *memoryStore, a, b *crawler) {
		a.want("/", nil)
		store.freeze()
		for _, c := range []*crawler{a, a, a, a, b} {
			c.start(func() {
				err := c.get(w.Context(), "/")
				if w.wantThrottled(err, polite.ReasonStore, 3*sec); errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "no answer within 2s") {
					w.Errorf("got %v", err)
				}
			})
		}
		w.sleepUntil(3 * sec)
		store.restart()
		b.want("/", nil)
		w.wantPagesAt(0, 3)
	})
}

func TestCancelLeavesTheFleetsLine(t *testing.T) {
	inFleet(t, forAll("Crawl-delay: 10"), func(w *web, _ *memoryStore, a, b *crawler) {
		a.want("/", nil)
		ctx, cancel := context.WithCancel(w.Context())
		time.AfterFunc(sec, cancel)
		b.wantIn(ctx, "/", context.Canceled)
		a.want("/", nil)
		w.wantPagesAt(0, 10)
	})
}

func TestLeaseThatLapsesDuringTheDialIsClaimedAgain(t *testing.T) {
	inFleet(t, forAll("Crawl-delay: 10"), func(w *web, store *memoryStore, a, _ *crawler) {
		w.dialsTake(0, 20*sec, 0)
		a.queue(1)
		store.freeze()
		w.sleepUntil(19 * sec)
		store.restart()
		store.mu.Lock()
		store.locks["turn:a.test"] = &pacedLock{sent: time.Now()} // another worker's page
		store.mu.Unlock()
		a.finish()
		w.wantPagesAt(29)
	})
}

func TestDamagedRecordIsFetchedAgain(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"empty":   func([]byte) []byte { return []byte{} },
		"cut":     func(v []byte) []byte { return v[:len(v)-9] },
		"flipped": func(v []byte) []byte { v[len(v)-15] ^= 1; return v },
		"newer":   func(v []byte) []byte { return []byte(strings.Replace(string(v), "/1\n", "/2\n", 1)) },
	} {
		t.Run(name, func(t *testing.T) {
			inFleet(t, forAll("Disallow: /"), func(w *web, store *memoryStore, a, b *crawler) {
				a.want("/", polite.ErrDisallowed)
				v := store.values["robots:http://a.test"]
				v.data = damage(v.data)
				store.values["robots:http://a.test"] = v
				b.want("/", polite.ErrDisallowed)
				w.wantFetchesAt(0, 0)
			})
		})
	}
}

func TestOlderCopyInTheStoreDoesNotReplaceOurs(t *testing.T) {
	inFleet(t, sequence(forAll(""), forAll("Disallow: /"), status(503, "Retry-After: 60")), func(w *web, store *memoryStore, a, _ *crawler) {
		a.want("/", nil)
		old := store.values["robots:http://a.test"]
		time.Sleep(time.Hour)
		a.want("/", polite.ErrDisallowed)
		store.values["robots:http://a.test"] = old // as after a failover
		time.Sleep(time.Hour)
		a.want("/", polite.ErrDisallowed)
		w.wantFetchesAt(0, 3600, 7200)
	})
}

func TestNoWaitWaitsForRoundTrips(t *testing.T) {
	inFleet(t, forAll(""), func(w *web, store *memoryStore, a, _ *crawler) {
		a.want("/", nil)
		store.latency = ms
		for range 3 {
			a.start(func() { a.wantIn(polite.NoWait(w.Context()), "/", nil) })
		}
	})
}

func TestAnotherOriginsGapInTheFleetIsAPause(t *testing.T) {
	inFleet(t, sequence(forAll("Crawl-delay: 3000"), forAll("")), func(w *web, _ *memoryStore, a, b *crawler) {
		a.want("https://a.test/", nil)
		w.wantThrottled(b.get(w.Context(), "/"), polite.ReasonDelay, 3000*sec)
	})
}

func TestGrantIsGivenBackIfAPauseComesFirst(t *testing.T) {
	inFleet(t, forAll("Crawl-delay: 1"), func(w *web, store *memoryStore, a, _ *crawler) {
		w.page = sequence(after(1050*ms, status(429, "Retry-After: 10")), status(200))
		store.latency = 100 * ms
		a.queue(2).finish()
		if pages := w.pages(); len(pages) != 2 || pages[1].at-pages[0].at < 11050*ms || pages[1].at-pages[0].at > 11500*ms {
			w.Errorf("got %v", pages)
		}
	})
}

func TestHangingUnlockIsNotThePagesTime(t *testing.T) {
	inFakeTime(t, func(w *web) {
		store := newMemoryStore()
		w.dialsTake(0, 100*ms)
		w.page = drip(2500 * ms)
		time.AfterFunc(50*ms, store.freeze)
		w.crawler(polite.Options{Store: store, MinDelay: sec, Timeout: sec}).want("/", nil)
		w.wantNow(2600 * ms)
	})
}

func TestManyNewHostsAtOnce(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		inFakeTime(t, func(w *web) {
			store := newMemoryStore()
			store.latency, store.connections, store.frozen = 20*ms, make(chan struct{}, 4), frozen
			c := w.crawlerOn(w.amongOthers("User-agent: *\nCrawl-delay: 1"), polite.Options{Store: store, RobotsTimeout: sec})
			for i := range 1000 {
				c.background.Go(func() {
					if err := c.get(w.Context(), fmt.Sprintf("http://host%d.test/", i)); frozen != (err != nil) || frozen && w.now() > 2100*ms {
						w.Errorf("frozen is %v: got %v after %v", frozen, err, w.now())
					}
				})
			}
			c.finish()
		})
	}
}

func TestPauseReachesTheFleetAfterAnOutage(t *testing.T) {
	inFleet(t, forAll(""), func(w *web, store *memoryStore, a, b *crawler) {
		w.page = func(rw http.ResponseWriter, r *http.Request) {
			store.freeze()
			status(429, "Retry-After: 100")(rw, r)
		}
		a.want("/", nil)
		w.sleepUntil(31 * sec)
		store.restart()
		w.sleepUntil(35 * sec)
		w.wantThrottled(b.get(polite.NoWait(w.Context()), "/"), polite.ReasonPause, 100*sec)
	})
}

func TestAnotherOriginsGapInTheFleetUnderMinDelay(t *testing.T) {
	inFleet(t, sequence(forAll("Crawl-delay: 3000"), forAll("")), func(w *web, store *memoryStore, a, _ *crawler) {
		a.want("https://a.test/", nil)
		b := w.crawler(polite.Options{Store: store, MinDelay: sec})
		for range 2 {
			w.wantThrottled(b.get(w.Context(), "/"), polite.ReasonDelay, 3000*sec)
		}
	})
}

func TestRecordPastItsLifetimeIsFetchedAgain(t *testing.T) {
	inFleet(t, forAll("Disallow: /"), func(w *web, store *memoryStore, a, _ *crawler) {
		a.want("/", polite.ErrDisallowed)
		v := store.values["robots:http://a.test"]
		v.expires = v.expires.Add(time.Minute)
		store.values["robots:http://a.test"] = v
		time.Sleep(30*day + sec)
		w.crawler(polite.Options{Store: store, CacheTTL: -1}).want("/", polite.ErrDisallowed)
		w.wantFetchesAt(0, (30*day + sec).Seconds())
	})
}

// The rate is out of force by our clock, but another worker's may be in its window already.
func TestLeaseOfARequestWithoutAGapLastsUntilTheWrite(t *testing.T) {
	inFleet(t, forAll("Request-rate: 1/30 0001-0100"), func(w *web, _ *memoryStore, a, b *crawler) {
		w.dialsTake(0, 10*sec, 0)
		w.sleepUntil(55 * sec)
		a.queue(1)
		w.sleepUntil(61 * sec)
		b.want("/", nil)
		w.wantPagesAt(65, 95)
	})
}

func TestOneNameAtTwoAddressesHasTwoRecords(t *testing.T) {
	inFleet(t, sequence(forAll(""), forAll("Disallow: /")), func(w *web, _ *memoryStore, a, b *crawler) {
		a.want("/", nil)
		req := request(w.Context(), "http://staging.test/")
		req.Host = "a.test"
		if err := do(b.Client, req); !errors.Is(err, polite.ErrDisallowed) {
			w.Errorf("got %v", err)
		}
	})
}

// A lostReplies store carries out each Lock of a turn, and then says that it failed.
type lostReplies struct{ *memoryStore }

func (s lostReplies) Lock(ctx context.Context, key string, c polite.Claim) (polite.LockState, error) {
	state, err := s.memoryStore.Lock(ctx, key, c)
	if strings.HasPrefix(key, "turn:") && c.Lease > 0 {
		return polite.LockState{}, io.ErrUnexpectedEOF
	}
	return state, err
}

func TestLockWhoseReplyIsLostIsGivenBack(t *testing.T) {
	inFleet(t, forAll("Crawl-delay: 10"), func(w *web, store *memoryStore, _, b *crawler) {
		w.crawler(polite.Options{Store: lostReplies{store}}).wantIn(polite.NoWait(w.Context()), "/", polite.ErrThrottled)
		synctest.Wait()
		b.want("/", nil)
		w.wantPagesAt(0)
	})
}

func TestRenewalFindsAnotherWorkersPause(t *testing.T) {
	inFleet(t, forAll("Crawl-delay: 1"), func(w *web, _ *memoryStore, a, b *crawler) {
		w.dialsTake(0, 0, 4*sec, 0)
		w.page = sequence(after(2*sec, status(429, "Retry-After: 100")), status(200))
		a.queue(1)
		b.queue(1).finish()
		w.wantPagesAt(0, 102)
	})
}

func TestGrantWithoutALeaseNeverLapses(t *testing.T) {
	inFakeTime(t, func(w *web) {
		var dials atomic.Int32
		w.base.DisableKeepAlives = true
		w.dialDelay = func() time.Duration {
			if dials.Add(1) <= 2 {
				return 0
			}
			return 6 * sec
		}
		w.page = sequence(after(2*sec, status(429, "Retry-After: 100")), status(200))
		w.robots = sequence(forAll("Crawl-delay: 1"), forAll(""))
		c := w.crawler(polite.Options{Store: newMemoryStore(), CacheTTL: time.Minute}).queue(1)
		c.wantIn(w.within(time.Hour), "/", nil)
		if dials.Load() > 10 {
			w.Errorf("%d dials, %d pages", dials.Load(), len(w.pages()))
		}
	})
}

// A slowTurns store takes a while to answer those who would stand in line.
type slowTurns struct{ *memoryStore }

func (s *slowTurns) Lock(ctx context.Context, key string, c polite.Claim) (polite.LockState, error) {
	if c.Queue {
		time.Sleep(50 * ms)
	}
	return s.memoryStore.Lock(ctx, key, c)
}

func TestGrantUnderOlderRulesIsAskedForAgain(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll(""), forAll("Crawl-delay: 60"))
		store := &slowTurns{memoryStore: newMemoryStore()}
		opts := polite.Options{UserAgent: "Ours", Store: store, CacheTTL: time.Hour}
		a, b := w.crawler(opts), w.crawler(opts)
		_ = a.Check(w.Context(), "http://a.test/")
		w.sleepUntil(time.Hour - 10*ms)
		a.queue(1)
		w.sleepUntil(time.Hour + ms)
		_ = a.Check(w.Context(), "http://a.test/")
		a.finish()
		b.want("/", nil)
		if pages := w.pages(); pages[1].at-pages[0].at < time.Minute {
			w.Errorf("the pages arrived at %v and %v", pages[0].at, pages[1].at)
		}
	})
}
