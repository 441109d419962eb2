// Package places hands out a fixed number of places, such as those under
// MaxTotal. Unlike a channel's slots they go by rank, and a caller that waits
// for one can wait for other things too.
package places

import (
	"sync"

	"github.com/polite/polite/internal/ranked"
)

// Places is a number of places, and the line for them. It is safe for concurrent use.
type Places struct {
	mu    sync.Mutex // guards the fields below, and the tickets
	free  int        // negative if it is overdrawn
	brief int        // places that brief claims hold
	line  ranked.Queue[*Ticket]
}

// New returns n free places.
func New(n int) *Places { return &Places{free: n} }

// A Claim asks for a place.
type Claim struct {
	Rank    int64           // the lowest in line goes first
	Wake    chan<- struct{} // gets a signal when its place comes; it needs a buffer
	IsBrief bool            // see [Places.HasBrief]
}

// A Ticket is a place, or a spot in the line for one.
type Ticket struct {
	ranked.Slot
	claim  Claim
	places *Places
	held   bool
}

// Before implements [ranked.Item].
func (t *Ticket) Before(other *Ticket) bool { return t.claim.Rank < other.claim.Rank }

// IsHeld reports whether t has its place.
func (t *Ticket) IsHeld() bool { return t.places.isHeld(t) }

// Seize takes a place at once, even if none is free, unless t has one.
func (t *Ticket) Seize() { t.places.seize(t) }

// Return gives up the place, or the spot in line. It does nothing the second time, or for nil.
func (t *Ticket) Return() {
	if t != nil {
		t.places.takeBack(t)
	}
}

// Ask returns a ticket that holds a place, or else stands in line.
func (p *Places) Ask(claim Claim) *Ticket {
	t := &Ticket{places: p, claim: claim}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.free > 0 {
		p.give(t)
	} else {
		p.line.Add(t)
	}
	return t
}

// HasLine reports whether anybody is waiting.
func (p *Places) HasLine() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.line.Len() > 0
}

// HasBrief reports whether a brief claim holds a place, so that one will soon be free.
func (p *Places) HasBrief() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.brief > 0
}

func (p *Places) isHeld(t *Ticket) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return t.held
}

func (p *Places) seize(t *Ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.held {
		p.give(t)
	}
}

func (p *Places) takeBack(t *Ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.held {
		p.line.Remove(t)
		return
	}
	if t.held = false; t.claim.IsBrief {
		p.brief--
	}
	if p.free++; p.free > 0 && p.line.Len() > 0 {
		next := p.line.First()
		p.give(next)
		select {
		case next.claim.Wake <- struct{}{}:
		default:
		}
	}
}

func (p *Places) give(t *Ticket) {
	p.line.Remove(t)
	if t.held = true; t.claim.IsBrief {
		p.brief++
	}
	p.free--
}
