// Package places hands out a fixed number of places, such as those for the
// calls to a Store. Unlike a channel's slots they go by rank, and a caller that
// waits for one can wait for other things too.
package places

import (
	"sync"

	"github.com/polite/polite/internal/ranked"
)

// Places is a number of places, and the line for them. It is safe for concurrent use.
type Places struct {
	mu   sync.Mutex // guards the fields below, and the tickets
	free int
	line ranked.Queue[*Ticket]
}

// New returns n free places.
func New(n int) *Places { return &Places{free: n} }

// A Ticket is a place, or a spot in the line for one.
type Ticket struct {
	ranked.Slot
	places *Places
	rank   int64
	wake   chan<- struct{}
	held   bool
}

// Before implements [ranked.Item].
func (t *Ticket) Before(other *Ticket) bool { return t.rank < other.rank }

// IsHeld reports whether t has its place.
func (t *Ticket) IsHeld() bool { return t.places.isHeld(t) }

// Return gives up the place, or the spot in line. It does nothing the second time, or for nil.
func (t *Ticket) Return() {
	if t != nil {
		t.places.takeBack(t)
	}
}

// Ask returns a ticket that holds a place, or else stands in line, where the
// lowest rank goes first. Wake gets a signal when its place comes, and needs a buffer.
func (p *Places) Ask(rank int64, wake chan<- struct{}) *Ticket {
	t := &Ticket{places: p, rank: rank, wake: wake}
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.held = p.free > 0; t.held {
		p.free--
	} else {
		p.line.Add(t)
	}
	return t
}

func (p *Places) isHeld(t *Ticket) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return t.held
}

func (p *Places) takeBack(t *Ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.held {
		p.line.Remove(t)
		return
	}
	t.held = false
	if p.free++; p.free > 0 && p.line.Len() > 0 {
		next := p.line.First()
		p.line.Remove(next)
		next.held = true
		p.free--
		select {
		case next.wake <- struct{}{}:
		default:
		}
	}
}
