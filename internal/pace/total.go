package pace

import (
	"sync"
	"time"

	"github.com/polite/polite/internal/places"
)

// total is the limit on the open requests of all hosts together.
type total struct {
	places *places.Places
	clock  func() int64

	mu        sync.Mutex // guards the fields below
	bodies    downloads  // those that hold a place
	nextSweep int64      // before then, none can have been idle for too long
	hasTimer  bool
}

// ask is [places.Places.Ask], and frees the places of idle bodies for as long as anybody waits.
func (t *total) ask(claim places.Claim) *places.Ticket {
	ticket := t.places.Ask(claim)
	if !ticket.IsHeld() {
		t.sweep(false)
	}
	return ticket
}

func (t *total) sweep(byTimer bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock()
	if now >= t.nextSweep {
		t.nextSweep = now + int64(t.bodies.sweep(now, func(d *Download) { d.place.Return() }))
	}
	if t.hasTimer = t.hasTimer && !byTimer; !t.hasTimer && t.places.HasLine() {
		t.hasTimer = true
		time.AfterFunc(time.Duration(t.nextSweep-now), func() { t.sweep(true) })
	}
}

// count adds a body that is new or is being read again. A read can't wait, so it may overdraw.
func (t *total) count(d *Download) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bodies.add(d, &d.inTotal) {
		d.place.Seize()
	}
}

func (t *total) uncount(d *Download) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bodies.remove(&d.inTotal)
	d.place.Return()
}
