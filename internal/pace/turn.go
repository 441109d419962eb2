package pace

import (
	"time"

	"github.com/polite/polite/internal/places"
)

// A Turn is leave to send one request to a host. The host's lock guards its fields.
type Turn struct {
	host    *host
	purpose Purpose
	rules   *Rules         // for a page
	place   *places.Ticket // under MaxTotal, if that is set
	sentAt  time.Time      // as far as we know
	worker  *places.Ticket // of its pool, if it is in one
	nth     uint64         // of the host's turns
	pauses  uint32         // how many the host had begun at the grant
	holding bool           // the host is held until this request is written
	ended   bool
}

// IsHolding reports whether the next gap has yet to start, so that the sender must call Wrote.
// It is for the time right after the grant.
func (t *Turn) IsHolding() bool { return t.holding }

// Worker returns the worker that was taken with the turn, or nil. It is the caller's to give back.
func (t *Turn) Worker() *places.Ticket { return t.worker }

// SentAt returns when the request was written, as far as we know. It is for the time after End.
func (t *Turn) SentAt() time.Time { return t.sentAt }

// Stripe returns a small number that differs from host to host, for counters that cores don't fight over.
func (t *Turn) Stripe() uint64 { return t.host.hash % Stripes }

// Wrote says that the request's headers have just been written. It returns the
// gap that starts now, unless gaps count from the response.
func (t *Turn) Wrote() (gap time.Duration, started bool) { return t.host.wrote(t) }

// Stale reports whether the host has closed since the grant, as it may during a
// slow dial. It goes by the given rules, which may be newer than the turn's.
func (t *Turn) Stale(newest *Rules) bool { return t.host.isStale(newest) }

// End learns from the outcome and frees the host. Both are one step, so that no
// request slips out before a pause. If body is not nil, the request stays open
// until that is done. End returns the pause and the gap that begin now, if any.
// Only the first call counts.
func (t *Turn) End(o *Outcome, body *Download) (pause, gap time.Duration) {
	return t.host.end(t, o, body)
}

// An Outcome is how a request ended, and what its answer said about the pace.
type Outcome struct {
	Kind       Kind
	RetryAfter time.Duration // 0 if it names none
	Quotas     []Quota
	BareReset  time.Duration // the reset of a quota whose remainder it doesn't name
}

// A Kind is a kind of [Outcome].
type Kind uint8

// These are the ways for a request to end.
const (
	Abandoned Kind = iota // we or the caller gave up, so it says nothing about the host
	Unsent                // likewise, and certainly before it was written
	Broken                // there was no answer
	Failed                // the answer was that the server has a fault
	Busy                  // the answer was "too many requests"
	Answered              // any other answer
)

func (k Kind) isAnswer() bool { return k == Failed || k == Busy || k == Answered }
