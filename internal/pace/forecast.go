package pace

import (
	"cmp"
	"context"
	"time"
)

// A Reason is polite.Reason.
type Reason string

// These are the reasons to wait.
const (
	ReasonDelay       Reason = "delay"
	ReasonPause       Reason = "pause"
	ReasonVisitTime   Reason = "visit-time"
	ReasonMaxInFlight Reason = "max-in-flight"
	ReasonStore       Reason = "store"
)

// A Forecast is the earliest that a request could go.
type Forecast struct {
	At           time.Time
	Reason       Reason // empty if it can go now
	PastMaxPause bool   // the site alone asks for a longer wait than Config.MaxPause
}

func (f Forecast) notBefore(at time.Time) Forecast {
	if at.After(f.At) {
		f.At, f.Reason = at, cmp.Or(f.Reason, ReasonDelay)
	}
	return f
}

// Patience is how long a request is willing to wait.
type Patience struct {
	Deadline time.Time // zero if there is none
	NoWait   bool
}

// IsTooLate reports whether the deadline has come by the given time.
func (p Patience) IsTooLate(at time.Time) bool { return !p.Deadline.IsZero() && !at.Before(p.Deadline) }

// A Refusal is polite.ThrottledError without its URL.
type Refusal struct {
	RetryAt      time.Time
	Reason       Reason
	Err          error
	PastMaxPause bool
}

// unknownWait stands in for a wait on other requests, so that callers who come back at RetryAt don't spin.
const unknownWait = 100 * time.Millisecond

// Judge returns nil if a request can wait for f.
func (p Patience) Judge(f Forecast, now time.Time) *Refusal {
	tooLate := p.IsTooLate(f.At)
	if !tooLate && !p.NoWait && !f.PastMaxPause {
		return nil
	}
	refusal := &Refusal{RetryAt: f.At, Reason: f.Reason, PastMaxPause: f.PastMaxPause && !p.NoWait}
	if tooLate {
		refusal.Err = context.DeadlineExceeded
	}
	if !f.At.After(now) {
		refusal.RetryAt = now.Add(unknownWait)
	}
	return refusal
}
