// Package places hands out a fixed number of places, such as those under
// MaxTotal. Unlike a channel's slots they go by rank, and a caller that waits
// for one can wait for other things too.
package places

import (
	"slices"
	"sync"

	"github.com/polite/polite/internal/ranked"
)

// Places is a number of places, and the line for them. It is safe for concurrent use.
type Places struct {
	mu    sync.Mutex // guards the fields below, and the tickets
	free  int        // negative if it is overdrawn
	brief int        // places that brief claims hold
	line  ranked.Queue[*Ticket]

	hopeful []*Ticket // brief claims that joined the line while another held a place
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

func (t *Ticket) wake() {
	select {
	case t.claim.Wake <- struct{}{}:
	default:
	}
}

// Ask returns a ticket that holds a place, or else stands in line.
func (p *Places) Ask(claim Claim) *Ticket {
	t := &Ticket{places: p, claim: claim}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.free > 0 {
		p.give(t)
	} else if p.line.Add(t); claim.IsBrief && p.brief > 0 {
		if len(p.hopeful) > 2*p.line.Len() { // Most have left the line.
			p.hopeful = slices.DeleteFunc(p.hopeful, func(t *Ticket) bool { return !t.IsQueued() })
		}
		p.hopeful = append(p.hopeful, t)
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
// Brief claims in line get a signal when that ceases to be so.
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
		next.wake()
	}
	if p.brief == 0 || p.line.Len() == 0 {
		for _, t := range p.hopeful {
			t.wake()
		}
		p.hopeful = nil
	}
}

func (p *Places) give(t *Ticket) {
	p.line.Remove(t)
	if t.held = true; t.claim.IsBrief {
		p.brief++
	}
	p.free--
}
