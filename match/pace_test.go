package match_test

import (
	"testing"
	"time"
)

func TestIntervalAndNextVisit(t *testing.T) {
	p := compile("User-agent: *\nCrawl-delay: 2\nRequest-rate: 1/1\nRequest-rate: 1/9 2330-0029\nRequest-rate: 2/10 0000-0559\nVisit-time: 0500-0659\n" +
		"Disallow:\nUser-agent: *\nCrawl-delay: 3\nVisit-time: 2000-2029")
	midnight := time.Date(2031, 12, 31, 0, 0, 0, 0, time.UTC).In(time.FixedZone("west", -(3*3600 + 1800)))
	for _, try := range []struct{ at, interval, visit string }{
		{"0s", "9s", "5h"},
		{"29m59.9s", "9s", "5h"},
		{"30m", "5s", "5h"},
		{"6h59m59s", "3s", "6h59m59s"},
		{"7h", "3s", "20h"},
		{"23h30m", "9s", "29h"},
	} {
		at, _ := time.ParseDuration(try.at)
		interval, _ := time.ParseDuration(try.interval)
		visit, _ := time.ParseDuration(try.visit)
		if gotInterval, gotVisit := p.Interval(midnight.Add(at)), p.NextVisit(midnight.Add(at)).Sub(midnight); gotInterval != interval || gotVisit != visit {
			t.Errorf("at %v: got %v and %v, want %v and %v", at, gotInterval, gotVisit, interval, visit)
		}
	}
	if len(p.RequestRates()) != 3 || len(p.VisitTimes()) != 2 {
		t.Errorf("got %v and %v", p.RequestRates(), p.VisitTimes())
	}
}

func TestCrawlDelay(t *testing.T) {
	const text = "User-agent: slow\nCrawl-delay: 10\nUser-agent: next\nDisallow: /\nUser-agent: zero\nCrawl-delay: 0\nDisallow:\nUser-agent: *\nCrawl-delay: 1"
	for agent, want := range map[string]time.Duration{"slow": 10 * time.Second, "next": -1, "zero": 0, "other": time.Second} {
		if got, ok := compile(text, agent).CrawlDelay(); ok != (want >= 0) || got != max(want, 0) {
			t.Errorf("%s: got %v, %v", agent, got, ok)
		}
	}
}
