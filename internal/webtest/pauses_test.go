package webtest

import (
	"net/http"
	"slices"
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
