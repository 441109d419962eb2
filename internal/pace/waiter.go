package pace

import (
	"container/list"
	"time"

	"github.com/polite/polite/internal/places"
	"github.com/polite/polite/internal/ranked"
)

// A Request is what a queue needs to know about a request.
type Request struct {
	Patience
	Purpose Purpose
	Rules   *Rules         // for a page
	Arrival int64          // its rank for a worker, and for a place under MaxTotal
	Workers *places.Places // of its pool, if it is in one
	Again   bool           // it has had a turn that came to nothing, and so goes to the head
}

// A Purpose says what a request is for. Requests for robots.txt keep no gap and
// start none. They pass the queue of pages, whose head may be waiting for them.
type Purpose uint8

// These are the purposes.
const (
	ForPage    Purpose = iota
	ForRobots          // the caller's own request for robots.txt
	ForRefresh         // ours, which Stats leave out
)

// A Waiter is a request in a host's queue. One goroutine calls its methods,
// and the host's lock guards its fields.
type Waiter struct {
	Request
	ranked.Slot
	host     *host
	wake     chan struct{}
	element  *list.Element  // nil once it has left
	gap      float64        // its share of the queue's backlog
	position float64        // the gaps before it; see queue
	place    *places.Ticket // under MaxTotal, while its host is ready for it
	worker   *places.Ticket // of its pool, likewise
	isParked bool           // it waits for that, and lets requests from outside its pool pass
	refusal  *Refusal       // set when it is put out of the queue

	askAt time.Time // when the Store last said to ask again
}

// Before implements [ranked.Item]: the waiter with less time to spare is first.
func (w *Waiter) Before(other *Waiter) bool {
	return float64(w.Deadline.Sub(other.Deadline)) < w.position-other.position
}

// An Answer is what [Waiter.Poll] found. If all its fields are zero, the host is open to the waiter.
type Answer struct {
	Refusal *Refusal
	Reason  Reason    // why it must wait
	WakeAt  time.Time // when to poll again, unless it is woken first; zero for never

	ForPlace    bool // it waits for nothing but a worker, or a place under MaxTotal
	BehindPages bool // it is for robots.txt, and pages hold all the places that it could have
}

// Poll says where w stands. If the host is open to it and turn is not nil, w takes the turn and leaves the queue.
func (w *Waiter) Poll(turn *Turn, now time.Time) Answer { return w.host.poll(w, turn, now) }

// Woken receives when something has changed, and w should poll again.
func (w *Waiter) Woken() <-chan struct{} { return w.wake }

// Leave takes w out of the queue, if it is still there.
func (w *Waiter) Leave() { w.host.leave(w) }

// Yield gives up w's worker, and its place under MaxTotal, which a refresh of its rules may need.
// It does nothing for nil.
func (w *Waiter) Yield() {
	if w != nil {
		w.host.yield(w)
	}
}

// Adopt paces w, and all who wait under the same origin's rules, by a new version of them.
func (w *Waiter) Adopt(fresh *Rules) { w.host.adopt(w, fresh) }

// Gap returns the gap that w would keep now.
func (w *Waiter) Gap(now time.Time) time.Duration { return w.host.gapOf(w, now) }

// A Delay is why the fleet refused a turn.
type Delay struct {
	Gap    time.Duration // that we asked with
	Shut   time.Duration // what is left of the fleet's gap
	Paused time.Duration // what is left of its pause
	Retry  time.Duration // when to ask again
}

// Defer makes w wait as the fleet says. The host remembers it, in case the Store forgets.
func (w *Waiter) Defer(d Delay, now time.Time) { w.host.deferTo(w, d, now) }

// RefuseAll empties w's queue, or each waiter in turn would wait for a Store that is down.
func (w *Waiter) RefuseAll(refusal *Refusal) { w.host.refuseAll(refusal) }

// The methods below are called with the host's lock held.

// seekWorker reports whether w has a worker or needs none, and else keeps it in line for one.
func (w *Waiter) seekWorker() bool {
	if w.Workers == nil {
		return true
	}
	if w.worker == nil {
		w.worker = w.Workers.Ask(places.Claim{Rank: w.Arrival, Wake: w.wake})
	}
	w.isParked = !w.worker.IsHeld()
	return !w.isParked
}

// seekPlace reports whether w has a place under MaxTotal, and else keeps it in line for one.
func (w *Waiter) seekPlace() bool {
	if w.host.total == nil {
		return true
	}
	if w.place == nil {
		w.place = w.host.total.ask(places.Claim{Rank: w.Arrival, Wake: w.wake, IsBrief: w.Purpose != ForPage})
	}
	return w.place.IsHeld()
}

func (w *Waiter) lacksPlace() bool { return w.place != nil && !w.place.IsHeld() }

func (w *Waiter) returnPlaces() {
	w.place.Return()
	w.worker.Return()
	w.place, w.worker, w.isParked = nil, nil, false
}

// waitForRoom is the answer for a waiter that must wait for other requests to end.
func (w *Waiter) waitForRoom(pagesHoldAll bool, until, now time.Time) Answer {
	a := Answer{Reason: ReasonMaxInFlight, WakeAt: earlier(w.Deadline, until), BehindPages: w.Purpose != ForPage && pagesHoldAll}
	// A request for robots.txt waits behind others of its kind, even under NoWait.
	patience := Patience{w.Deadline, w.NoWait && (w.Purpose == ForPage || pagesHoldAll)}
	a.Refusal = patience.Judge(Forecast{At: now, Reason: ReasonMaxInFlight}, now)
	return a
}

func (w *Waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
