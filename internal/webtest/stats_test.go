package webtest

import (
	"reflect"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestStatsSayWhyWeWait(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = sequence(forAll(""), forAll("Disallow: /no"), forAll("Crawl-delay: 10"), after(time.Minute, forAll("")))
		w.page = sequence(status(200), status(503, "Retry-After: 30"), status(200))
		c := w.crawler(polite.Options{})
		c.want("http://idle.test/", nil)
		c.want("http://paused.test/", nil)
		c.want("http://paused.test/no", polite.ErrDisallowed)
		c.queue(4)
		c.wantIn(polite.NoWait(w.Context()), "/", polite.ErrThrottled)
		c.start(func() { c.want("http://new.test/", polite.ErrUnreachable) })
		time.Sleep(15 * sec)

		got := c.Stats()
		want := polite.Stats{
			Sent: 4, Waited: 1, Disallowed: 1, Throttled: 1, Pauses: 1, Fetches: 3, CacheBytes: got.CacheBytes,
			Fetching: []string{"http://new.test/robots.txt"},
			Hosts: []polite.HostStats{
				{Host: "a.test", Queued: 2, Interval: 10 * sec, NextTurn: w.epoch.Add(20 * sec), Reason: polite.ReasonDelay},
				{Host: "paused.test", NextTurn: w.epoch.Add(30 * sec), Reason: polite.ReasonPause},
			},
		}
		if !reflect.DeepEqual(got, want) {
			w.Errorf("got  %+v\nwant %+v", got, want)
		}
		c.finish()
		if s := c.Stats(); s.Unreachable != 1 || s.FailedFetches != 1 {
			w.Errorf("got %+v", s)
		}
	})
}
