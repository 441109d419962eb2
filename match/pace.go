package match

import (
	"slices"
	"sort"
	"time"

	"github.com/polite/polite/parse"
)

const (
	day           = 24 * time.Hour
	minutesPerDay = int(day / time.Minute)
)

// A pace is all the pacing lines that bind a crawler.
type pace struct {
	line     int
	delay    time.Duration
	hasDelay bool
	rates    []parse.Rate
	visits   []parse.Window
	day      []span // what they add up to, so that a question costs the same however many there are
}

// A span is a part of the day in which nothing changes. It lasts until the next.
type span struct {
	start    time.Duration // since midnight UTC
	interval time.Duration
	open     bool
}

func newPace(who identity, groups []*parse.Group) *pace {
	var p *pace
	for _, g := range groups {
		for _, lines := range g.Paces {
			if !who.isAmong(lines.Agents) {
				continue
			}
			if p == nil {
				p = &pace{line: lines.Line}
			}
			if lines.CrawlDelay != nil {
				p.delay, p.hasDelay = max(p.delay, *lines.CrawlDelay), true
			}
			p.rates = appendRates(p.rates, lines.RequestRates)
			p.visits = append(p.visits, lines.VisitTimes...)
		}
	}
	if p != nil {
		p.planDay()
	}
	return p
}

// appendRates copies the windows too, which are pointers.
func appendRates(dst, src []parse.Rate) []parse.Rate {
	for _, r := range src {
		if r.Window != nil {
			r.Window = new(*r.Window)
		}
		dst = append(dst, r)
	}
	return dst
}

func (p *pace) planDay() {
	allDay := span{interval: p.delay, open: len(p.visits) == 0}
	var windowed []parse.Rate
	for _, r := range p.rates {
		if r.Window == nil {
			allDay.interval = max(allDay.interval, spacing(r))
		} else {
			windowed = append(windowed, r)
		}
	}
	if len(windowed)+len(p.visits) == 0 {
		p.day = []span{allDay}
		return
	}

	minutes := slices.Repeat([]span{allDay}, minutesPerDay)
	for _, r := range windowed {
		interval := spacing(r)
		for _, part := range within(minutes, *r.Window) {
			for i := range part {
				part[i].interval = max(part[i].interval, interval)
			}
		}
	}
	for _, w := range p.visits {
		for _, part := range within(minutes, w) {
			for i := range part {
				part[i].open = true
			}
		}
	}
	for i := range minutes {
		minutes[i].start = time.Duration(i) * time.Minute
	}
	p.day = slices.Clone(slices.CompactFunc(minutes, func(a, b span) bool { return a.interval == b.interval && a.open == b.open }))
}

// within returns the minutes that w covers: two runs if it spans midnight.
func within(minutes []span, w parse.Window) [2][]span {
	first, last := minuteOfDay(w.First), minuteOfDay(w.Last)
	if first <= last {
		return [2][]span{minutes[first : last+1]}
	}
	return [2][]span{minutes[first:], minutes[:last+1]}
}

func minuteOfDay(d time.Duration) int { return min(max(int(d/time.Minute), 0), minutesPerDay-1) }

// spacing rounds up, so that the rate is never exceeded.
func spacing(r parse.Rate) time.Duration {
	if r.Count <= 0 || r.Period <= 0 {
		return 0
	}
	return (r.Period-1)/time.Duration(r.Count) + 1
}

// spanAt returns the index of the span that holds at, and the time since midnight UTC.
func (p *pace) spanAt(at time.Time) (int, time.Duration) {
	sinceMidnight := at.Sub(at.Truncate(day))
	return sort.Search(len(p.day), func(i int) bool { return p.day[i].start > sinceMidnight }) - 1, sinceMidnight
}

// CrawlDelay returns the longest Crawl-delay, and whether there is one.
func (p *Policy) CrawlDelay() (time.Duration, bool) {
	if p.pace == nil {
		return 0, false
	}
	return p.pace.delay, p.pace.hasDelay
}

// RequestRates returns every Request-rate, in order.
func (p *Policy) RequestRates() []parse.Rate {
	if p.pace == nil {
		return nil
	}
	return appendRates(nil, p.pace.rates)
}

// VisitTimes returns every Visit-time window, in order. None means any time.
func (p *Policy) VisitTimes() []parse.Window {
	if p.pace == nil {
		return nil
	}
	return slices.Clone(p.pace.visits)
}

// Interval returns the least time between two requests at the given moment:
// the longer of Crawl-delay and the slowest Request-rate then in force.
func (p *Policy) Interval(at time.Time) time.Duration {
	if p.pace == nil {
		return 0
	}
	i := 0
	if len(p.pace.day) > 1 {
		i, _ = p.pace.spanAt(at)
	}
	return p.pace.day[i].interval
}

// NextVisit returns at if Visit-time allows a request then, or else when it next does.
func (p *Policy) NextVisit(at time.Time) time.Time {
	if p.pace == nil || len(p.pace.visits) == 0 {
		return at
	}
	spans := p.pace.day
	i, sinceMidnight := p.pace.spanAt(at)
	if spans[i].open {
		return at
	}
	isOpen := func(s span) bool { return s.open }
	if later := slices.IndexFunc(spans[i:], isOpen); later >= 0 {
		return at.Add(spans[i+later].start - sinceMidnight)
	}
	return at.Add(day - sinceMidnight + spans[slices.IndexFunc(spans, isOpen)].start)
}
