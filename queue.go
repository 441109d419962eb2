package polite

import (
	"cmp"
	"container/list"
	"context"
	"time"
)

// A waiter is a request in a host's queue.
type waiter struct {
	patience
	rules   *rules
	gap     float64 // its share of the backlog
	element *list.Element
	wake    chan struct{}
	refusal *ThrottledError // set when it is put out of the queue

	// The Store last said to ask again at askAt, and that the gap ends at shutUntil.
	askAt, shutUntil time.Time
}

func newWaiter(v *visit) *waiter {
	return &waiter{patience: v.patience(), rules: v.rules, wake: make(chan struct{}, 1)}
}

// wait returns v's turn when it has come.
func (t *Transport) wait(v *visit) (turn, error) {
	h := t.scheduler.lock(v.queue)
	if t.opts.Store == nil && h.queue.Len() == 0 && !h.isBlocked() {
		if _, why := h.opening(v.rules, h.ownGap(v.rules), v.now); why == "" {
			defer h.mu.Unlock()
			return h.grant(v.rules, v.now), nil
		}
	}
	w := h.enqueue(v)
	h.mu.Unlock()
	return t.waitInQueue(v, h, w)
}

// waitAgain puts a request that has had a turn back at the head of its queue.
func (t *Transport) waitAgain(v *visit) (turn, error) {
	w := newWaiter(v)
	w.noWait, v.now = false, time.Now()
	h := t.scheduler.lock(v.queue)
	w.element = h.queue.PushFront(w)
	h.mu.Unlock()
	return t.waitInQueue(v, h, w)
}

// waitInQueue grants a turn once three things hold together: the host is open
// to w, the rules have been checked since w last slept, and the fleet agrees.
func (t *Transport) waitInQueue(v *visit, h *host, w *waiter) (turn, error) {
	claim, checked, start := t.fleet.Turn(v.queue), false, v.now
	defer func() {
		h.leave(w)
		claim.Release(0)
		if v.reason != "" {
			v.waited += v.now.Sub(start)
		}
	}()
	for {
		h.mu.Lock()
		v.now = time.Now()
		why, wakeAt := h.review(w, v.now)
		if w.refusal == nil && why == "" && checked && claim.IsGranted() {
			turn := h.grant(w.rules, v.now)
			turn.claim, claim = claim, nil
			h.remove(w)
			h.mu.Unlock()
			return turn, nil
		}
		refusal := w.refusal
		h.mu.Unlock()

		var err error
		switch {
		case refusal != nil:
			refusal.URL = v.url()
			return turn{}, refusal
		case why != "":
			claim = claim.GiveBack()
			v.reason, checked = why, false
			err = v.block(w.wake, wakeAt)
		case !checked:
			if err, checked = t.check(v), true; err == nil {
				h.adopt(w, v.rules)
			}
		default:
			err = t.askFleet(v, h, w, claim)
		}
		// At the deadline, the next review gives the typed error.
		if err != nil && (isRefusal(err) || !w.isTooLate(v.now)) {
			return turn{}, err
		}
	}
}

// enqueue adds v to the back of the queue, or returns a waiter that has been refused.
func (h *host) enqueue(v *visit) *waiter {
	w := newWaiter(v)
	f := h.forecast(w.rules, h.queue.Len() > 0, h.backlog, v.now)
	if f.reason != "" && (f.at.After(v.now) || !h.onlyAsksStore()) {
		if w.refusal = w.judge(f, v.now); w.refusal != nil {
			return w
		}
	}
	w.element, w.gap = h.queue.PushBack(w), float64(h.gap(w.rules, f.at))
	h.backlog += w.gap
	return w
}

// onlyAsksStore reports whether there is room for all in the queue and one more,
// so that they wait for nothing but their round trips, which even NoWait must.
func (h *host) onlyAsksStore() bool {
	return h.opts.Store != nil && !h.isBlocked() && h.inFlight+h.queue.Len() < h.opts.MaxInFlight &&
		h.queue.Len() > 0 && h.queue.Front().Value.(*waiter).askAt.IsZero()
}

// review returns what w is waiting for, if anything, and when to look again
// unless it is woken. It may refuse w.
func (h *host) review(w *waiter, now time.Time) (why Reason, wakeAt time.Time) {
	if w.refusal != nil {
		return "", time.Time{}
	}
	isHead, ahead := h.queue.Front() == w.element, 0.0
	if !isHead {
		ahead = h.backlog - w.gap // where it would stand if it came back
	}
	f := h.forecast(w.rules, !isHead, ahead, now).notBefore(w.askAt)
	if w.isTooLate(now) {
		f.reason = cmp.Or(f.reason, ReasonDelay)
	} else if !isHead {
		return f.reason, w.deadline
	}
	if f.reason != "" {
		w.refusal = w.judge(f, now)
	}
	if h.isBlocked() {
		return f.reason, w.deadline
	}
	return f.reason, f.at
}

func (p patience) isTooLate(at time.Time) bool { return !p.deadline.IsZero() && !at.Before(p.deadline) }

// judge returns the error, still without its URL, for a request that can't wait for f.
func (p patience) judge(f forecast, now time.Time) *ThrottledError {
	tooLate := p.isTooLate(f.at)
	if !tooLate && !p.noWait && !f.pastMaxPause {
		return nil
	}
	refusal := &ThrottledError{RetryAt: f.at, Reason: f.reason, pastMaxPause: f.pastMaxPause && !p.noWait}
	if tooLate {
		refusal.Err = context.DeadlineExceeded
	}
	if !f.at.After(now) {
		refusal.RetryAt = now.Add(unknownWait)
	}
	return refusal
}

// rejudge refuses the waiters that a new pause or a slower pace has made hopeless.
func (h *host) rejudge(now time.Time) {
	ahead := 0.0
	for e := h.queue.Front(); e != nil; {
		w := e.Value.(*waiter)
		f := h.forecast(w.rules, e != h.queue.Front(), ahead, now)
		e = e.Next()
		if f.reason != "" && w.refusal == nil {
			w.refusal = w.judge(f, now)
		}
		if w.refusal != nil {
			h.remove(w)
			w.signal()
			continue
		}
		w.gap = float64(h.gap(w.rules, f.at))
		ahead += w.gap
	}
	h.backlog = ahead
	h.wakeHead()
}

// adopt paces w, and all who wait under the same rules, by the rules that replace them.
func (h *host) adopt(w *waiter, fresh *rules) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.rules == fresh {
		return
	}
	for e := h.queue.Front(); e != nil; e = e.Next() {
		if other := e.Value.(*waiter); other.rules.id == fresh.id {
			other.rules = fresh
		}
	}
	h.rejudge(time.Now())
}

func (h *host) leave(w *waiter) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.remove(w)
}

func (h *host) remove(w *waiter) {
	if w.element == nil {
		return
	}
	wasHead := h.queue.Front() == w.element
	h.queue.Remove(w.element)
	w.element, h.backlog = nil, h.backlog-w.gap
	if h.queue.Len() == 0 {
		h.backlog = 0 // rounding must not pile up
	} else if wasHead {
		h.wakeHead()
	}
}

func (h *host) wakeHead() {
	if head := h.queue.Front(); head != nil {
		head.Value.(*waiter).signal()
	}
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
