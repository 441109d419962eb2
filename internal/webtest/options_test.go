package webtest

import (
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/parse"
)

func TestSettingsForOneHost(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = forAll("Disallow: /theirs")
		c := w.crawler(polite.Options{MinDelay: sec, Hosts: map[string]polite.HostOptions{
			"A.test.":     {MinDelay: 10 * time.Minute},
			"own.test":    {Robots: parse.Bytes([]byte("User-agent: *\nCrawl-delay: 3\nDisallow: /ours"))},
			"own.test:80": {MinDelay: ms},
		}})
		c.want("https://own.test/ours", polite.ErrDisallowed)
		c.want("https://own.test/theirs", nil)
		c.want("https://own.test/theirs", nil)
		w.wantFetchesAt()
		c.want("http://own.test/theirs", polite.ErrDisallowed) // the key with a port wins
		c.queue(2).finish()                                    // our own floor is no pause of the site's
		w.wantPagesAt(0, 3, 3, 603)
	})
}

func TestBadHostKeyIsNotIgnored(t *testing.T) {
	for _, keys := range [][]string{{"https://a.test/"}, {"*.a.test"}, {""}, {"a.test:x"}, {"a.test", "A.test"}} {
		inFakeTime(t, func(w *web) {
			hosts := map[string]polite.HostOptions{}
			for _, key := range keys {
				hosts[key] = polite.HostOptions{}
			}
			if err := w.crawler(polite.Options{Hosts: hosts}).get(w.Context(), "/"); err == nil || !strings.Contains(err.Error(), "Options.Hosts") {
				w.Errorf("%q: got %v", keys, err)
			}
		})
	}
}

func TestNegativeSwitchesALimitOff(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = after(time.Hour, forAll(strings.Repeat("# padding\n", 300_000)+"Disallow: /no\nVisit-time: 0300-0400"))
		w.page = after(sec, status(200))
		c := w.crawler(polite.Options{MaxPause: -1, MaxInFlight: -1, CacheTTL: -1, MaxCacheBytes: -1, MaxRobotsBytes: -1, RobotsTimeout: -1, MinDelay: -1})
		c.queue(6).finish()
		time.Sleep(400 * day)
		c.want("/no", polite.ErrDisallowed)
		w.wantFetchesAt(0)
		w.wantPagesAt(10800, 10800, 10800, 10800, 10800, 10800)
	})
}
