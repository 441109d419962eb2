package polite

import (
	"cmp"
	"container/list"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/polite/polite/internal/lru"
	"golang.org/x/time/rate"
)

// The scheduler knows whose turn it is on each host.
type scheduler struct {
	opts  *Options
	hosts *lru.Table[*host] // by the key of the queue
}

// A host is one queue and its pace.
//
// The pace is a [rate.Limiter] with a burst of one, on which nobody holds a
// reservation: late wake-ups would bunch, and a cancelled one would cost a
// turn. Only the head of the queue asks it, and it is emptied when a request
// really goes out. From the grant of a turn until then, the host is held.
type host struct {
	opts   *Options
	stripe uint8 // of the counter of requests

	mu       sync.Mutex // guards the fields below, and the waiters and turns of this host
	evicted  bool
	held     bool
	inFlight int
	queue    list.List // of *waiter
	backlog  float64   // the waiters' gaps added up; a Duration could overflow

	limiter   *rate.Limiter // nil until a gap has to be kept
	lastSend  time.Time
	lastID    uint64        // of the last send's rules
	owed      time.Duration // the gap that those rules asked for, which binds other rules too
	interval  time.Duration // the whole gap after the last send
	restUntil time.Time     // no gap from the last send can end later
	latency   time.Duration

	pausedUntil time.Time
	backoff     time.Duration // the last pause that we chose ourselves; 0 once the host is well
	pauses      uint32        // how many have begun
}

var hostBytes = int(reflect.TypeFor[host]().Size() + reflect.TypeFor[rate.Limiter]().Size())

// lock returns the host for a key, locked.
func (s *scheduler) lock(key string) *host {
	for {
		h := s.hosts.Get(key)
		if h == nil {
			h = s.hosts.Update(strings.Clone(key), func(old *host) (*host, int) {
				if old == nil {
					old = &host{opts: s.opts, stripe: rand.N[uint8](counterStripes)}
				}
				return old, hostBytes
			})
		}
		h.mu.Lock()
		if !h.evicted {
			return h
		}
		h.mu.Unlock()
	}
}

func (s *scheduler) pausedUntil(key string) time.Time {
	h := s.hosts.Get(key)
	if h == nil {
		return time.Time{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pausedUntil
}

func (h *host) Evict(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.evicted = !h.isBusy(now)
	return h.evicted
}

func (h *host) isBusy(now time.Time) bool {
	return h.queue.Len() > 0 || h.inFlight > 0 || now.Before(h.pausedUntil) || now.Before(h.restUntil)
}

// isBlocked reports whether the next turn depends on a request that is out, not on time.
func (h *host) isBlocked() bool { return h.held || h.inFlight >= h.opts.MaxInFlight }

// ownGap returns the least gap of our own choosing.
func (h *host) ownGap(r *rules) time.Duration {
	if h.latency == 0 {
		return r.floor
	}
	return max(r.floor, time.Duration(min(h.opts.LatencyFactor*float64(h.latency), float64(forever))))
}

func (h *host) gap(r *rules, at time.Time) time.Duration { return max(r.interval(at), h.ownGap(r)) }

// opening returns the first moment from now on at which time alone lets a
// request go, with at least floor since the last, and the reason if that is not now.
func (h *host) opening(r *rules, floor time.Duration, now time.Time) (at time.Time, why Reason) {
	at = now
	if at.Before(h.pausedUntil) {
		at, why = h.pausedUntil, ReasonPause
	}
	if r.id != h.lastID {
		floor = max(floor, h.owed)
	}
	for {
		if open := r.nextVisit(at); open.After(at) {
			at, why = open, ReasonVisitTime
		}
		refilled := h.refilled(max(r.interval(at), floor), now)
		if !refilled.After(at) {
			return at, why
		}
		// A slow Request-rate's window may end first. Windows change on the minute.
		if next := at.Add(time.Minute - at.Sub(at.Truncate(time.Minute))); r.varies && next.Before(refilled) && at.Sub(now) < 2*day {
			refilled = next
		}
		at, why = refilled, ReasonDelay
	}
}

// refilled returns when the limiter has its token back, at one token per gap.
func (h *host) refilled(gap time.Duration, now time.Time) time.Time {
	switch {
	case gap == 0:
		return now
	case h.held:
		return now.Add(gap) // at the earliest
	case h.lastSend.IsZero():
		return now
	case h.limiter == nil:
		h.limiter = rate.NewLimiter(rate.Every(gap), 1)
		h.limiter.AllowN(h.lastSend, 1)
	}
	h.limiter.SetLimitAt(h.lastSend, rate.Every(gap)) // so that a changed gap counts whole
	now = later(now, h.lastSend)
	return now.Add(time.Duration(math.Round((1 - h.limiter.TokensAt(now)) * float64(gap))))
}

// charge starts a gap at the given moment.
func (h *host) charge(r *rules, at time.Time) {
	h.lastSend, h.lastID = later(h.lastSend, at), r.id
	if !r.paced {
		h.limiter, h.owed, h.interval = nil, 0, 0
		return
	}
	h.measureGap(r)
	if h.limiter != nil {
		// This empties the limiter whatever it holds, where Allow could fail and Reserve run into debt.
		h.limiter.SetBurstAt(h.lastSend, 0)
		h.limiter.SetBurstAt(h.lastSend, 1)
	}
}

// measureGap notes how long the gap after the last send is, whose rules are r.
func (h *host) measureGap(r *rules) {
	// A day bounds the harm of rules that are never asked for again, and so never corrected.
	h.owed, h.interval = min(r.interval(h.lastSend), day), h.gap(r, h.lastSend)
	h.restUntil = h.lastSend.Add(max(h.interval, r.slowest))
}

// A forecast is the earliest that a request could go.
type forecast struct {
	at           time.Time
	reason       Reason // empty if it can go now
	pastMaxPause bool
}

// unknownWait stands in for a wait on other requests, so that callers who come back at RetryAt don't spin.
const unknownWait = 100 * time.Millisecond

// forecast is for a request that has others before it, if queued is true, whose gaps add up to ahead.
func (h *host) forecast(r *rules, queued bool, ahead float64, now time.Time) forecast {
	var f forecast
	f.at, f.reason = h.opening(r, h.ownGap(r), now)
	if f.reason != "" && f.at.Sub(now) > h.opts.MaxPause {
		if at, why := h.opening(r, 0, now); at.Sub(now) > h.opts.MaxPause {
			f.reason, f.pastMaxPause = why, true
		}
	}
	if ahead > 0 {
		f.at = r.nextVisit(f.at.Add(time.Duration(min(ahead, float64(forever)))))
	}
	switch {
	case f.reason != "":
	case h.inFlight >= h.opts.MaxInFlight:
		f.reason = ReasonMaxInFlight
	case queued || h.held:
		f.reason = ReasonDelay
	}
	return f
}

func (f forecast) notBefore(at time.Time) forecast {
	if at.After(f.at) {
		f.at, f.reason = at, cmp.Or(f.reason, ReasonDelay)
	}
	return f
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
