package webtest

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestTimelines(t *testing.T) {
	slowPage := after(3*sec, status(200))
	for _, try := range []struct {
		name, robots string
		opts         polite.Options
		page         http.HandlerFunc
		start        time.Duration
		want         []float64
	}{
		{name: "no gap", want: []float64{0, 0, 0}},
		{name: "delay", robots: "Crawl-delay: 0.3", want: []float64{0, 0.3, 0.6}},
		{name: "rate rounds up", robots: "Request-rate: 3/1s", want: []float64{0, 0.333333334, 0.666666668}},
		{name: "the slower of both", robots: "Request-rate: 1/4\nCrawl-delay: 2", want: []float64{0, 4}},
		{name: "our floor", robots: "Crawl-delay: 1", opts: polite.Options{MinDelay: 2 * sec}, want: []float64{0, 2}},
		{name: "the site only slows us", robots: "Crawl-delay: 3", opts: polite.Options{MinDelay: 2 * sec}, want: []float64{0, 3}},
		{name: "own queue is no pause", robots: "Crawl-delay: 300", want: []float64{0, 300, 600, 900}},
		{name: "from the send", robots: "Crawl-delay: 1", page: slowPage, want: []float64{0, 1, 2, 3}},
		{name: "from the response", robots: "Crawl-delay: 1", page: slowPage, opts: polite.Options{DelayFromResponse: true}, want: []float64{0, 4, 8}},
		{name: "four in flight", page: slowPage, want: []float64{0, 0, 0, 0, 3, 3}},
		{name: "in flight and a gap", robots: "Crawl-delay: 1", page: slowPage, opts: polite.Options{MaxInFlight: 2}, want: []float64{0, 1, 3, 4}},
		{
			name: "latency rises at once and falls by halves", opts: polite.Options{LatencyFactor: 2, MaxInFlight: 1},
			page: sequence(after(4*sec, status(200)), status(200)), want: []float64{0, 8, 12, 14, 15},
		},
		{name: "a rate out of force", robots: "Request-rate: 1/60 1200-1300", page: slowPage, want: []float64{0, 0, 0}},
		{name: "hours open", robots: "Visit-time: 0002-0100", want: []float64{120, 120}},
		{name: "hours close on a queue", robots: "Crawl-delay: 40\nVisit-time: 0000-0000\nVisit-time: 0003-0100", want: []float64{0, 40, 180, 220}},
		{name: "hours ignored", robots: "Visit-time: 0400-0500", opts: polite.Options{IgnoreVisitTime: true}, want: []float64{0}},
		{name: "a slow window begins", robots: "Crawl-delay: 2\nRequest-rate: 1/10 0001-0100", start: 57 * sec, want: []float64{57, 59, 69, 79}},
		{name: "a slow window ends", robots: "Crawl-delay: 2\nRequest-rate: 1/1h 0000-0001", want: []float64{0, 120, 122}},
	} {
		t.Run(try.name, func(t *testing.T) {
			inFakeTime(t, func(w *web) {
				if w.robots = forAll(try.robots); try.page != nil {
					w.page = try.page
				}
				time.Sleep(try.start)
				w.crawler(try.opts).queue(len(try.want)).finish()
				w.wantPagesAt(try.want...)
			})
		})
	}
}

func TestRestEarnsNoBurst(t *testing.T) {
	inFakeTime(t, func(w *web) {
		c := w.crawler(polite.Options{MinDelay: sec})
		c.queue(2).finish()
		w.sleepUntil(100 * sec)
		c.queue(3).finish()
		w.wantPagesAt(0, 1, 100, 101, 102)
	})
}

func TestOneQueueKeepsBothGaps(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll("Crawl-delay: 10"), forAll(""))
		c := w.crawler(polite.Options{HostKey: polite.ByDomain})
		for _, host := range []string{"slow.a.test", "fast.a.test", "fast.a.test", "b.test", "slow.a.test"} {
			c.want("http://"+host+"/", nil)
		}
		w.wantPagesAt(0, 10, 10, 10, 20)
	})
}

func TestHugeDelayIsRefusedUntilTheSiteCorrectsIt(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll("Crawl-delay: "+strings.Repeat("9", 40)), forAll("Crawl-delay: 1"))
		c := w.crawler(polite.Options{})
		c.want("/", nil)
		err := c.get(w.Context(), "/")
		if w.wantThrottled(err, polite.ReasonDelay, 36500*day); !strings.Contains(err.Error(), "MaxPause") {
			w.Errorf("%v gives no advice", err)
		}
		time.Sleep(day)
		c.queue(2).finish()
		w.wantPagesAt(0, 86400, 86401)
	})
}

func TestClosedHoursAreRefused(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = forAll("Crawl-delay: 40\nVisit-time: 2300-0000")
		c := w.crawler(polite.Options{}).queue(2)
		w.wantThrottled(c.get(w.Context(), "/"), polite.ReasonVisitTime, 23*time.Hour)
		c.finish()
		w.wantPagesAt(0, 40)
	})
}

func TestHostIsIdleOnceAHugeDelayIsCorrected(t *testing.T) {
	for _, correction := range []string{"", "Crawl-delay: 5"} {
		inFakeTime(t, func(w *web) {
			w.robots = sequence(forAll("Crawl-delay: 500000000"), forAll(correction))
			c := w.crawler(polite.Options{UserAgent: "Ours"}).queue(1)
			time.Sleep(day)
			if err := c.Check(w.Context(), "http://a.test/"); err != nil || len(c.Stats().Hosts) > 0 {
				w.Errorf("got %v and %+v", err, c.Stats().Hosts)
			}
		})
	}
}

func TestNeighbourOwesAHugeDelayOneDay(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll("Crawl-delay: 500000000"), forAll(""))
		c := w.crawler(polite.Options{}).queue(1)
		w.wantThrottled(c.get(w.Context(), "https://a.test/"), polite.ReasonDelay, day)
	})
}

func TestCancelledRequestSaysNothingOfLatency(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(after(time.Minute, status(200)), status(200))
		c := w.crawler(polite.Options{LatencyFactor: 3})
		c.wantIn(w.within(10*sec), "/", context.DeadlineExceeded)
		c.want("/", nil)
		w.wantPagesAt(0, 10)
	})
}

func TestHugeDelayThatIsCorrectedDuringTheDial(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.dialsTake(0, 3*sec, 0)
		w.robots = sequence(forAll("Crawl-delay: 99999999"), forAll("Crawl-delay: 1"))
		c := w.crawler(polite.Options{UserAgent: "Ours", CacheTTL: sec}).queue(1)
		time.Sleep(2 * sec)
		_ = c.Check(w.Context(), "http://a.test/")
		c.finish()
		if time.Sleep(time.Hour); len(c.Stats().Hosts) > 0 {
			w.Errorf("still busy: %+v", c.Stats().Hosts)
		}
	})
}

func TestDelayThatIsRaisedDuringTheDialBindsOtherOrigins(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.dialsTake(0, 3*sec, 0)
		w.robots = sequence(forAll("Crawl-delay: 1"), forAll("Crawl-delay: 60"), forAll(""))
		c := w.crawler(polite.Options{UserAgent: "Ours", CacheTTL: sec}).queue(1)
		time.Sleep(2 * sec)
		_ = c.Check(w.Context(), "http://a.test/")
		c.finish()
		c.want("https://a.test/", nil)
		w.wantPagesAt(3, 63)
	})
}
