package polite

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/polite/polite/internal/pace"
)

// Stats is a snapshot of a [Transport]. Its counters run from the start, and
// leave out skipped requests and a caller's own for robots.txt.
type Stats struct {
	Sent   int64 // requests that were given a turn
	Waited int64 // those of them that queued for it

	Disallowed  int64 // requests refused with a DisallowedError, or refused or withheld with a ReservedError
	Unreachable int64 // with an UnreachableError
	Throttled   int64 // with a ThrottledError

	Pauses        int64 // answers and failures that paused a host
	Fetches       int64 // of robots.txt, each with its retries
	FailedFetches int64 // those of them that failed

	CacheBytes int64       // what counts against Options.MaxCacheBytes
	Fetching   []string    // the URL of each robots.txt that is being fetched, sorted
	Hosts      []HostStats // the busy hosts, sorted
}

// HostStats describes a host that has a request queued or in flight, or a gap or pause running.
type HostStats struct {
	Host     string // the key of the queue
	Queued   int
	InFlight int
	Interval time.Duration // the gap that is being kept
	NextTurn time.Time     // the earliest that the next request can go
	Reason   Reason        // why that is not now, or empty
}

type counters struct {
	// Every request counts here, so hosts are spread over cache lines.
	sent [pace.Stripes]struct {
		atomic.Int64
		_ [120]byte
	}
	waited, disallowed, unreachable, throttled, pauses, fetches, failedFetches atomic.Int64
}

// countFetch takes the event of a refresh, which is nil if the site was not asked.
func (c *counters) countFetch(e *Event) {
	if e == nil {
		return
	}
	c.fetches.Add(1)
	if e.Err != nil {
		c.failedFetches.Add(1)
	}
}

// Stats says what t has done and whom it is waiting for. It looks at every host
// that t remembers, so call it once in a while, not for each request.
func (t *Transport) Stats() Stats {
	c := &t.counters
	s := Stats{
		Waited: c.waited.Load(), Pauses: c.pauses.Load(), Fetches: c.fetches.Load(), FailedFetches: c.failedFetches.Load(),
		Disallowed: c.disallowed.Load(), Unreachable: c.unreachable.Load(), Throttled: c.throttled.Load(),
		CacheBytes: t.budget.Used(), Fetching: t.robots.fetching(),
	}
	for i := range c.sent {
		s.Sent += c.sent[i].Load()
	}
	for key, h := range t.hosts.Busy(time.Now()) {
		s.Hosts = append(s.Hosts, HostStats{key, h.Queued, h.InFlight, h.Interval, h.NextTurn, Reason(h.Reason)})
	}
	slices.SortFunc(s.Hosts, func(a, b HostStats) int { return strings.Compare(a.Host, b.Host) })
	return s
}
