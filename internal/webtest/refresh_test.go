package webtest

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/polite/polite"
)

func TestOneFetchOutlivesItsStarter(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = after(2*sec, forAll(""))
		c := w.crawler(polite.Options{})
		c.wantIn(w.within(sec), "/", context.DeadlineExceeded)
		c.queue(3).finish()
		w.wantFetchesAt(0)
		w.wantPagesAt(2, 2, 2)
	})
}

func TestFailuresAreRememberedLongerEachTime(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = status(502)
		c := w.crawler(polite.Options{})
		for _, want := range []time.Duration{10, 20, 40, 80, 160, 320, 600, 600} {
			err, _ := errors.AsType[*polite.UnreachableError](c.get(w.Context(), "/"))
			if err == nil || err.StatusCode != 502 || time.Until(err.RetryAt) != want*sec {
				w.Fatalf("got %#v, want to come back in %ds", err, want)
			}
			time.Sleep(want * sec)
		}
		w.robots = status(429, "Retry-After: 7200")
		if at, _ := polite.RetryAt(c.get(w.Context(), "/")); time.Until(at) != 2*time.Hour {
			w.Errorf("RetryAt is %v away, want Retry-After", time.Until(at))
		}
	})
}

func TestOldCopyStandsInForThirtyDays(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll("Disallow: /no"), status(500))
		c := w.crawler(polite.Options{})
		c.want("/", nil)
		w.sleepUntil(day)
		c.want("/no", polite.ErrDisallowed)
		w.wantNow(day + 3*sec)

		w.sleepUntil(30*day - 5*sec)
		c.want("/", nil)
		w.wantNow(30*day - 5*sec) // it didn't wait for the try that it started
		w.sleepUntil(30 * day)
		c.want("/", polite.ErrUnreachable)
	})
}

func TestRecoveryInTheBackground(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll(""), status(503, "Retry-After: 60"), after(sec, forAll("Disallow: /")))
		c := w.crawler(polite.Options{})
		for _, at := range []time.Duration{0, day, day + time.Minute} {
			w.sleepUntil(at)
			c.want("/", nil)
		}
		time.Sleep(2 * sec)
		c.want("/", polite.ErrDisallowed)
	})
}

func TestRefreshIsConditionalOnTheHopThatAnswered(t *testing.T) {
	inFakeTime(t, func(w *web) {
		const modified = "Fri, 31 Dec 1999 00:00:00 GMT"
		w.robots = status(301, "Location: /rules")
		w.page = sequence(forAll("Disallow: /no", `ETag: "1"`, "Last-Modified: "+modified, "Cache-Control: max-age=3600"), status(304))
		c := w.crawler(polite.Options{})
		for range 3 {
			c.want("/no", polite.ErrDisallowed)
			time.Sleep(time.Hour)
		}
		w.wantFetchesAt(0, 3600, 7200)
		first, last := w.fetches()[2].Header, w.pages()[2].Header
		if first.Get("If-None-Match") != "" || last.Get("If-None-Match") != `"1"` || last.Get("If-Modified-Since") != modified {
			w.Errorf("the hops had %v and %v", first, last)
		}
	})
}

func TestNoFetchDuringAPause(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll(""), forAll("Disallow: /new"))
		w.page = sequence(status(429, "Retry-After: 100"), status(200))
		c := w.crawler(polite.Options{UserAgent: "Ours", CacheTTL: 10 * sec})
		c.want("/", nil)
		time.Sleep(50 * sec)
		if err := c.Check(w.Context(), "http://a.test/new"); err != nil {
			w.Errorf("Check = %v, want the old copy's verdict", err)
		}
		c.start(func() { c.want("/new", polite.ErrDisallowed) })
		c.want("https://a.test/new", polite.ErrDisallowed) // an origin without a copy waits as well
		c.finish()
		w.wantFetchesAt(0, 100, 100)
	})
}

func TestAgentsDifferingInCaseShareRules(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = after(sec, forAll(""))
		c := w.crawler(polite.Options{})
		for _, agent := range []string{"Bot/1", "BOT/2", "Other"} {
			req := request(w.Context(), "/")
			req.Header = http.Header{"User-Agent": {agent}}
			c.start(func() { _ = do(c.Client, req) })
		}
		c.finish()
		synctest.Wait()
		w.wantFetchesAt(0, 0)
		w.wantPagesAt(1, 1, 1)
	})
}

func TestPauseEndsTheRetriesOfAFetch(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots, w.page = sequence(forAll(""), status(500)), after(500*ms, status(429, "Retry-After: 100"))
		c := w.crawler(polite.Options{}).queue(1)
		c.want("https://a.test/", polite.ErrUnreachable)
		w.wantFetchesAt(0, 0)
	})
}

func TestBanThatIsReadDuringTheDial(t *testing.T) {
	for rules, want := range map[string][]float64{"Disallow: /late": {0}, "Crawl-delay: 60": {0, 60}, "Crawl-delay: 2": {0, 31}} {
		inFakeTime(t, func(w *web) {
			w.dialsTake(0, 0, 30*sec, 0)
			w.robots = sequence(forAll("Crawl-delay: 1"), forAll(rules))
			c := w.crawler(polite.Options{UserAgent: "Ours", CacheTTL: 10 * sec}).queue(1)
			c.start(func() { _ = c.get(w.Context(), "/late") })
			w.sleepUntil(20 * sec)
			_ = c.Check(w.Context(), "http://a.test/")
			c.finish()
			w.wantPagesAt(want...)
		})
	}
}

func TestQueueSeesABanThatWasReadAndEvicted(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll("Crawl-delay: 100"), forAll("Disallow: /"), forAll(""))
		c := w.crawlerOn(w.amongOthers(""), polite.Options{UserAgent: "Ours", MaxCacheBytes: 20_000, CacheTTL: 60 * sec}).queue(1)
		c.start(func() { c.want("/", polite.ErrDisallowed) })
		c.visitHosts(0, 100)
		_ = c.Check(w.Context(), "http://a.test/") // Rules that a queue holds need no second fetch.
		w.sleepUntil(70 * sec)
		_ = c.Check(w.Context(), "http://a.test/")
		c.visitHosts(100, 200)
		c.finish()
		w.wantFetchesAt(0, 70)
		w.wantPagesAt(0)
	})
}
