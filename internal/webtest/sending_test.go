package webtest

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"testing"
	"time"

	"github.com/polite/polite"
)

// dialsTake gives each request its own connection, the first being for robots.txt.
func (w *web) dialsTake(delays ...time.Duration) {
	var dials atomic.Int32
	w.base.DisableKeepAlives = true
	w.dialDelay = func() time.Duration { return delays[min(int(dials.Add(1)), len(delays))-1] }
}

func TestGapCountsFromTheWrite(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.dialsTake(0, 2500*ms, 0)
		w.crawler(polite.Options{MinDelay: sec}).queue(3).finish()
		w.wantPagesAt(2.5, 3.5, 4.5)
	})
}

func TestGapCountsFromTheReturnOfABaseWithoutHooks(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = after(2*sec, status(200))
		w.crawlerOn(w.withoutHooks(), polite.Options{MinDelay: sec}).queue(3).finish()
		w.wantPagesAt(0, 3, 6)
	})
}

func TestNoHooksWithoutAGap(t *testing.T) {
	for _, robots := range []http.HandlerFunc{http.NotFound, forAll("Request-rate: 1/60 1200-1300")} {
		inFakeTime(t, func(w *web) {
			w.robots = robots
			w.crawlerOn(baseFunc(func(req *http.Request) (*http.Response, error) {
				if httptrace.ContextClientTrace(req.Context()) != nil {
					w.Errorf("%s has a trace", req.URL)
				}
				return w.base.RoundTrip(req)
			}), polite.Options{}).want("/", nil)
		})
	}
}

func TestCancelDuringTheDialCostsNoTurn(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.dialsTake(0, time.Minute, 0)
		c := w.crawler(polite.Options{MinDelay: 10 * sec})
		c.start(func() { c.wantIn(w.within(sec), "/", context.DeadlineExceeded) })
		c.queue(1).finish()
		w.wantPagesAt(1)
	})
}

func TestSilentReplayWaitsForATurn(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(hangUp, status(200)) // on the connection that robots.txt came by, so net/http tries again
		c := w.crawler(polite.Options{MinDelay: 10 * sec, Timeout: sec})
		c.start(func() { c.wantIn(polite.NoWait(w.Context()), "/again", nil) })
		c.queue(1).finish()
		if w.wantPagesAt(0, 10, 20); w.pages()[1].RequestURI != "/again" {
			w.Error("the replay lost its place")
		}
	})
}

func TestSilentReplayThatCannotWaitIsNotSent(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(hangUp, status(200))
		c := w.crawler(polite.Options{MinDelay: 10 * sec})
		w.wantThrottled(c.get(w.within(sec), "/"), polite.ReasonDelay, 10*sec)
		c.want("/", nil)
		w.wantPagesAt(0, 10)
	})
}

func TestQueueGoesOnAfterTheBasePanics(t *testing.T) {
	for _, delay := range []time.Duration{0, sec} {
		inFakeTime(t, func(w *web) {
			c := w.crawlerOn(baseFunc(func(req *http.Request) (*http.Response, error) {
				if req.URL.Path == "/boom" {
					time.Sleep(sec)
					panic("boom")
				}
				return w.base.RoundTrip(req)
			}), polite.Options{MinDelay: delay, MaxInFlight: 1})
			c.start(func() {
				defer func() {
					if recover() != "boom" {
						w.Error("the panic didn't reach the caller")
					}
				}()
				c.want("/boom", errors.ErrUnsupported)
			})
			c.queue(1).finish()
			w.wantPagesAt(1 + delay.Seconds())
		})
	}
}

func TestSilentReplayKeepsNoConnectionWhileItWaits(t *testing.T) {
	inFakeTime(t, func(w *web) {
		var lastDial time.Duration
		w.dialDelay = func() time.Duration { lastDial = w.now(); return 0 }
		w.page = sequence(hangUp, status(200))
		if w.crawler(polite.Options{MinDelay: time.Minute}).want("/", nil); lastDial != time.Minute {
			w.Errorf("a connection was opened at %v, to stand idle", lastDial)
		}
	})
}

func TestWhatChangesDuringTheDialIsObeyed(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.dialsTake(0, 0, 2*sec, 0)
		w.page = sequence(after(1500*ms, status(429, "Retry-After: 100")), status(200))
		w.crawler(polite.Options{MinDelay: sec, Timeout: 10 * sec}).queue(3).finish()
		w.wantPagesAt(0, 101.5, 102.5)
	})
	inFakeTime(t, func(w *web) {
		w.dialsTake(0, 61*sec)
		w.robots = forAll("Crawl-delay: 1\nVisit-time: 0000-0000")
		w.wantThrottled(w.crawler(polite.Options{}).get(w.Context(), "/"), polite.ReasonVisitTime, day)
		w.wantPagesAt()
	})
}
