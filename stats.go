package polite

import (
	"time"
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
