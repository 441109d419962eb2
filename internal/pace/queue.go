package pace

import (
	"container/list"
	"iter"
	"time"
)

// A queue is one host's waiting requests, in order of arrival. The host's lock guards it.
type queue struct {
	waiters list.List // of *Waiter
	backlog float64   // their gaps added up; a Duration could overflow
}

func (q *queue) len() int { return q.waiters.Len() }

// head returns the waiter whose turn is next, or nil.
func (q *queue) head() *Waiter {
	if front := q.waiters.Front(); front != nil {
		return front.Value.(*Waiter)
	}
	return nil
}

// all yields the waiters in order. The one that is yielded may be removed.
func (q *queue) all() iter.Seq[*Waiter] {
	return func(yield func(*Waiter) bool) {
		for e := q.waiters.Front(); e != nil; {
			w := e.Value.(*Waiter)
			if e = e.Next(); !yield(w) {
				return
			}
		}
	}
}

func (q *queue) pushBack(w *Waiter, gap time.Duration) {
	w.element, w.gap = q.waiters.PushBack(w), float64(gap)
	q.backlog += w.gap
}

func (q *queue) pushFront(w *Waiter) { w.element = q.waiters.PushFront(w) }

func (q *queue) remove(w *Waiter) {
	if w.element == nil {
		return
	}
	wasHead := q.head() == w
	q.waiters.Remove(w.element)
	w.element, q.backlog = nil, q.backlog-w.gap
	if q.len() == 0 {
		q.backlog = 0 // Rounding errors must not pile up.
	} else if wasHead {
		q.wakeHead()
	}
}

// refuse puts w out of the queue.
func (q *queue) refuse(w *Waiter, refusal *Refusal) {
	w.refusal = refusal
	q.remove(w)
	w.signal()
}

func (q *queue) wakeHead() {
	if head := q.head(); head != nil {
		head.signal()
	}
}
