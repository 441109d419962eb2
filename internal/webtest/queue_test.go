package webtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestOrderOfArrivalAndOtherHosts(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := w.crawler(polite.Options{MinDelay: sec}).queue(30)
		c.want("http://b.test/other", nil)
		w.wantNow(0)
		c.finish()
		for i, page := range w.pages()[2:] {
			if page.RequestURI != fmt.Sprint("/", i+1) {
				w.Fatalf("page %d is %s", i+1, page.RequestURI)
			}
		}
	})
}

func TestCancelledRequestsLeaveNoTrace(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := w.crawler(polite.Options{MinDelay: sec}).queue(1)
		ctx, cancel := context.WithCancelCause(w.Context())
		why := errors.New("the user's own cause")
		for range 50 {
			c.start(func() {
				if err := c.get(ctx, "/gone"); !errors.Is(err, context.Canceled) || !errors.Is(err, why) {
					w.Errorf("got %v", err)
				}
				w.wantNow(300 * ms)
			})
		}
		c.queue(1)
		time.Sleep(300 * ms)
		cancel(why)
		time.Sleep(ms)
		c.wantIn(w.within(2*sec), "/", nil) // their gaps no longer count against a deadline
		c.finish()
		w.wantPagesAt(0, 1, 2)
	})
}

func TestCancelChannelOfARequest(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := w.crawler(polite.Options{MinDelay: time.Minute}).queue(1)
		req, cancel := request(w.Context(), "/"), make(chan struct{})
		req.Cancel = cancel //nolint:staticcheck // the deprecated way is what is tested
		time.AfterFunc(sec, func() { close(cancel) })
		if err := do(c.Client, req); !errors.Is(err, context.Canceled) {
			w.Errorf("got %v", err)
		}
		w.wantNow(sec)
	})
}

func TestDeadlineCountsThoseAhead(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := w.crawler(polite.Options{MinDelay: sec}).queue(5)
		err := c.get(w.within(5*sec), "/")
		w.wantThrottled(err, polite.ReasonDelay, 5*sec)
		if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() || !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "SetRequestTimeout(0)") {
			w.Errorf("%v is no time-out, or gives no advice", err)
		}
		w.wantNow(0)
		c.wantIn(w.within(5*sec+ms), "/", nil)
		w.wantPagesAt(0, 1, 2, 3, 4, 5)
	})
}

func TestDeadlineThatPassesInTheQueueIsTyped(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = after(time.Minute, status(200))
		c := w.crawler(polite.Options{MaxInFlight: 1}).queue(2)
		w.wantThrottled(c.get(w.within(5*sec), "/"), polite.ReasonMaxInFlight, 5*sec+100*ms)
		c.finish()

		c.start(func() { _ = do(c.Client, request(w.Context(), "/")) })
		impatient := *c.Client
		impatient.Timeout = 5 * sec // which flattens any error that comes after it
		if err := do(&impatient, request(w.Context(), "/")); !errors.Is(err, polite.ErrThrottled) {
			w.Errorf("got %v", err)
		}
	})
}

func TestNewPauseJudgesTheQueueAgain(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(after(500*ms, status(429, "Retry-After: 10")), status(200))
		c := w.crawler(polite.Options{MinDelay: sec}).queue(2)
		c.start(func() {
			w.wantThrottled(c.get(w.within(11*sec), "/"), polite.ReasonPause, 11500*ms)
			w.wantNow(500 * ms)
		})
		c.wantIn(w.within(12*sec), "/", nil)
		c.finish()
		w.wantPagesAt(0, 10.5, 11.5)
	})
}

func TestNoWait(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = after(sec, forAll("Crawl-delay: 7"))
		w.page = sequence(status(200), status(200), status(301, "Location: /moved"), status(200))
		c, ctx := w.crawler(polite.Options{}), polite.NoWait(w.Context())
		c.wantIn(ctx, "/", nil)
		w.wantThrottled(c.get(ctx, "/"), polite.ReasonDelay, 8*sec)
		c.queue(1)
		w.wantThrottled(c.get(ctx, "/"), polite.ReasonDelay, 15*sec) // it can't jump the queue
		w.sleepUntil(15 * sec)
		c.wantIn(ctx, "/", nil)
		w.wantPagesAt(1, 8, 15, 22)
	})
}

func TestNoWaitOnAFullHostSaysToComeBackLater(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = after(sec, status(200))
		c := w.crawler(polite.Options{}).queue(4)
		w.wantThrottled(c.get(polite.NoWait(w.Context()), "/"), polite.ReasonMaxInFlight, 100*ms)
		c.finish()
	})
}

func TestQueueIsCheckedAgainstFreshRules(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll("Crawl-delay: 10"), after(sec, forAll("Crawl-delay: 20\nDisallow: /late")))
		c := w.crawler(polite.Options{CacheTTL: 15 * sec}).queue(3)
		c.start(func() { c.want("/late", polite.ErrDisallowed) })
		c.start(func() {
			c.wantIn(w.within(45*sec), "/", polite.ErrThrottled)
			w.wantNow(21 * sec) // as soon as the slower pace is known
		})
		c.finish()
		w.wantPagesAt(0, 10, 30)
	})
}

func TestRulesThatExpireAtOnceStillLetRequestsGo(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = after(100*ms, forAll("Crawl-delay: 1"))
		w.crawler(polite.Options{CacheTTL: 1}).queue(3).finish()
		w.wantPagesAt(0.1, 1.2, 2.3)
	})
}

func TestForecastSeesASlowWindowEnd(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = forAll("Crawl-delay: 1\nRequest-rate: 1/30 0000-0000")
		c := w.crawler(polite.Options{}).queue(5)
		w.wantThrottled(c.get(w.within(63*sec), "/"), polite.ReasonDelay, 63*sec)
		c.wantIn(w.within(64*sec), "/", nil)
		w.wantPagesAt(0, 30, 60, 61, 62, 63)
	})
}

func TestAnotherRequestsRefusalAsTheCauseOfACancel(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := w.crawler(polite.Options{MinDelay: time.Minute}).queue(1)
		ctx, cancel := context.WithCancelCause(w.Context())
		time.AfterFunc(sec, func() { cancel(&polite.DisallowedError{}) })
		if err := c.get(ctx, "/"); !errors.Is(err, context.Canceled) || errors.Is(err, polite.ErrDisallowed) {
			w.Errorf("got %v", err)
		}
	})
}
