package webtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestRetryAfter(t *testing.T) {
	for _, try := range []struct {
		headers []string
		want    time.Duration
	}{
		{[]string{"Retry-After: 42"}, 42 * sec},
		{[]string{"Retry-After: Sat, 01 Jan 2000 00:02:00 GMT"}, 2 * time.Minute},
		{[]string{"Retry-After: Saturday, 01-Jan-00 00:02:00 GMT"}, 2 * time.Minute},
		{[]string{"Retry-After: Fri, 31 Dec 1999 12:00:30 GMT", "Date: Fri, 31 Dec 1999 12:00:00 GMT"}, 30 * sec},
		{[]string{"Retry-After: 999999999999999999999"}, day},
		{[]string{"Retry-After: Fri, 31 Dec 9999 00:00:00 GMT"}, day},
		{[]string{"Retry-After: Fri, 31 Dec 1999 23:00:00 GMT"}, sec},
		{[]string{"Retry-After: 0"}, sec},
		{[]string{"Retry-After: -5"}, sec},
		{[]string{"Retry-After: 1x1"}, sec},
		{nil, sec},
	} {
		inFakeTime(t, func(w *web) {
			w.page = status(503, try.headers...)
			c := w.crawler(polite.Options{})
			c.want("/", nil)
			w.wantThrottled(c.get(polite.NoWait(w.Context()), "https://a.test/"), polite.ReasonPause, try.want)
		})
	}
}

func TestBackoffDoublesToAMinuteAndEnds(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(append(slices.Repeat([]http.HandlerFunc{status(429)}, 8), status(404), status(503), status(200))...)
		w.crawler(polite.Options{MaxInFlight: 1}).queue(11).finish()
		w.wantPagesAt(0, 1, 3, 7, 15, 31, 63, 123, 183, 183, 184)
	})
}

func TestAnswersAlreadyOutNeitherDoubleNorEndTheBackoff(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(after(100*ms, status(503)), after(200*ms, status(503)), after(300*ms, status(200)), status(503), status(200))
		c := w.crawler(polite.Options{})
		c.queue(3).finish()
		c.want("/", nil)
		c.want("/", nil)
		w.wantPagesAt(0, 0, 0, 1.2, 3.2)
	})
}

func TestShorterPauseDoesNotCutALongerOne(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(after(sec, status(429, "Retry-After: 60")), after(2*sec, status(429, "Retry-After: 5")), status(200))
		c := w.crawler(polite.Options{})
		c.queue(2).finish()
		c.want("/", nil)
		w.wantPagesAt(0, 0, 61)
	})
}

func TestLateAnswerLeavesAnotherOriginsGapAlone(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots, w.page = sequence(forAll(""), forAll("Crawl-delay: 10")), sequence(after(11*sec, status(200)), status(200))
		c := w.crawler(polite.Options{LatencyFactor: 0.01}).queue(1)
		c.want("https://a.test/", nil)
		c.finish()
		c.want("/", nil)
		w.wantPagesAt(0, 10, 20)
	})
}

func TestWaysToAskForAPause(t *testing.T) {
	const spent, reset = "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 70"
	for _, try := range []struct {
		page http.HandlerFunc
		want float64
	}{
		{status(403, "Retry-After: 1m10s"), 70},
		{status(304, "Retry-After: 70"), 70},
		{status(500, "Retry-After: 70"), 70},
		{status(202, "Retry-After: 70"), 0},
		{status(200, spent, reset), 70},
		{status(404, `RateLimit: a;r=0;t=5, b;r=0;t=70, c;r=1;t=200`), 70},
		{status(429, spent, reset, "Retry-After: 20"), 20},
		{status(529, reset), 70},
		{status(403, reset), 0},
		{status(429, "X-RateLimit-Remaining: 9", reset), 1},
		{status(420), 1},
		{status(430), 1},
		{status(509), 1},
	} {
		inFleet(t, forAll(""), func(w *web, _ *memoryStore, a, b *crawler) {
			w.page = sequence(try.page, status(200))
			a.want("/", nil)
			if own := a.get(polite.NoWait(w.Context()), "/"); try.want > 0 {
				w.wantThrottled(own, polite.ReasonPause, time.Duration(try.want)*sec)
			}
			b.want("/", nil)
			w.wantNow(time.Duration(try.want) * sec)
		})
	}
}

func TestRunOfFailuresPausesAHost(t *testing.T) {
	for _, try := range []struct {
		opts polite.Options
		page http.HandlerFunc
		want []float64
	}{
		{polite.Options{}, status(502), []float64{0, 0, 0, 0, 0, 1, 3, 7, 12, 17}},
		{polite.Options{MaxFailures: 1}, status(408), []float64{0, 1, 3}},
		{polite.Options{MaxFailures: 1}, hangUp, []float64{0, 1, 3}},
		{polite.Options{MaxFailures: 1, Timeout: 10 * sec}, after(time.Minute, status(200)), []float64{0, 11, 23}},
		{polite.Options{MaxFailures: 1, MaxPause: 1500 * ms}, status(500), []float64{0, 1, 2.5, 4}},
		{polite.Options{MaxFailures: 2}, sequence(status(500), status(500), status(404), status(500)), []float64{0, 0, 1, 1, 1, 2}},
		{polite.Options{MaxFailures: -1}, status(500), make([]float64, 20)},
	} {
		inFakeTime(t, func(w *web) {
			w.page, w.base.DisableKeepAlives = try.page, true
			c := w.crawler(try.opts)
			for range try.want {
				_ = c.get(w.Context(), "/")
			}
			w.wantPagesAt(try.want...)
		})
	}
}

func TestCallersDeadlineIsNoFailure(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = after(time.Minute, status(200))
		c := w.crawler(polite.Options{MaxFailures: 1})
		for range 3 {
			c.wantIn(w.within(sec), "/", context.DeadlineExceeded)
		}
		w.wantPagesAt(0, 1, 2)
	})
}

func TestDeadHostRefusesAtOnceUntilItAnswers(t *testing.T) {
	for maxPause, diesAt := range map[time.Duration]time.Duration{0: 302 * sec, 10 * time.Minute: 602 * sec} {
		inFakeTime(t, func(w *web) {
			w.page, w.base.DisableKeepAlives = hangUp, true
			var last polite.Event
			c := w.crawler(polite.Options{MaxInFlight: 1, MaxPause: maxPause, OnEvent: func(e polite.Event) {
				if e.Kind == polite.EventPaused {
					last = e
				}
			}})
			err := c.get(w.Context(), "/")
			for !errors.Is(err, polite.ErrThrottled) {
				err = c.get(w.Context(), "/")
			}
			w.wantNow(diesAt)
			if w.wantThrottled(err, polite.ReasonPause, diesAt+time.Minute); strings.Contains(err.Error(), "Options") || last.Err == nil || last.Duration != time.Minute {
				w.Errorf("got %v after %+v", err, last)
			}
			w.page = sequence(status(200), hangUp, status(200))
			time.Sleep(time.Minute)
			c.want("/", nil)
			_ = c.get(w.Context(), "/")
			c.want("/", nil)
			w.wantNow(diesAt + time.Minute)
		})
	}
}

// The server here takes a while to see each request, so it serves them out of order.
func TestQuotaIsNeverExceeded(t *testing.T) {
	for seed := range uint64(30) {
		inFakeTime(t, func(w *web) {
			const allowance, window = 13, 20 * sec
			var mu sync.Mutex
			dice, used := rand.New(rand.NewPCG(seed, 3)), map[time.Duration]int{}
			lag := func() {
				mu.Lock()
				d := time.Duration(dice.IntN(100)) * ms
				mu.Unlock()
				time.Sleep(d)
			}
			w.page = func(rw http.ResponseWriter, _ *http.Request) {
				lag()
				defer lag()
				mu.Lock()
				defer mu.Unlock()
				if used[w.now()/window]++; used[w.now()/window] > allowance {
					w.Errorf("seed %d: the quota was exceeded at %v", seed, w.now())
				}
				rw.Header().Set("RateLimit", fmt.Sprintf("q;r=%d;t=%g", allowance-used[w.now()/window], (window-w.now()%window).Seconds()))
			}
			// A pause begins once no more remains than is out, so each window serves 8 at least.
			if w.crawler(polite.Options{MaxInFlight: 6}).queue(5 * 8).finish(); w.now() > 5*window {
				w.Errorf("seed %d: 40 pages took %v", seed, w.now())
			}
		})
	}
}

func TestLaterAnswerRaisesTheRemainder(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(status(200, "RateLimit: q;r=1;t=600"), after(sec, status(200, "RateLimit: q;r=50;t=600")))
		c := w.crawler(polite.Options{})
		c.want("/", nil)
		c.queue(4).finish()
		w.wantPagesAt(0, 0, 1, 1, 1)
	})
}

func TestErrorNamesOnlyAnOptionThatWouldHaveHelped(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = status(429, "Retry-After: 400")
		c := w.crawler(polite.Options{}).queue(1)
		advice := func(ctx context.Context) string {
			return regexp.MustCompile(`Options\.\w+`).FindString(c.get(ctx, "/").Error())
		}
		got := []string{advice(w.Context()), advice(w.within(sec)), advice(polite.NoWait(w.Context()))}
		time.Sleep(200 * sec)
		got = append(got, advice(w.within(sec)), advice(polite.NoWait(w.within(sec))))
		if !slices.Equal(got, []string{"Options.MaxPause", "", "", "Options.Timeout", ""}) {
			w.Errorf("got %q", got)
		}
	})
}

func TestNoBurstExceedsASmallQuotaAfterItsReset(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(status(200, "RateLimit: q;r=1;t=60"), status(200, "RateLimit: q;r=0;t=60"), after(sec, status(200)))
		c := w.crawler(polite.Options{})
		c.queue(8).finish()
		w.wantPagesAt(0, 0, 60, 60, 61, 61, 61, 61)
	})
}

func TestRequestsThatNeverLeaveAreNoFailuresOfTheHost(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := w.crawler(polite.Options{})
		for range 5 {
			req := request(w.Context(), "/")
			req.Header.Set("X-Title", "two\nlines")
			_ = do(c.Client, req)
		}
		c.wantIn(polite.NoWait(w.Context()), "/", nil)
	})
}
