package pace

import (
	"math"
	"slices"
	"time"
)

// A Quota is an allowance of requests that a server has announced, as package header reads it.
type Quota = struct {
	Remaining int
	Reset     time.Duration // from now
}

// quotas are the allowances that bind a host. The host's lock guards them.
type quotas struct {
	known []quota
	// The most that the host has ever allowed. After a reset, no more than this go out until one has been answered.
	allowance int
}

type quota struct {
	remaining int
	reset     time.Time
	sends     uint64 // how many turns the host had granted when we learnt it
}

// learn takes in an answer. Its request had the host's nth turn, and sends turns
// have been granted by now. Requests that are
// out together may be served in any order. So only one that was sent after we
// had learnt a quota can replace it.
func (qs *quotas) learn(announced []Quota, nth, sends uint64) {
	if len(announced)+len(qs.known) == 0 {
		return
	}
	now, least := time.Now(), math.MaxInt
	qs.known = slices.DeleteFunc(qs.known, func(q quota) bool { return nth > q.sends && (len(announced) > 0 || !now.Before(q.reset)) })
	for _, q := range announced {
		qs.known, least = append(qs.known, quota{q.Remaining, now.Add(q.Reset), sends}), min(least, q.Remaining)
	}
	if len(announced) > 0 {
		qs.allowance = max(qs.allowance, min(least, math.MaxInt-1)+1)
	}
}

// isFull reports whether no further request may await its headers beside so
// many. If a reset would change that, it also says when.
func (qs *quotas) isFull(awaiting int, now time.Time) (full bool, until time.Time) {
	for _, q := range qs.known {
		if !now.Before(q.reset) {
			full = full || awaiting >= qs.allowance
		} else if awaiting >= max(q.remaining, 1) { // With a remainder of 0 the host is paused, and no answer would come to free it.
			full, until = true, later(until, q.reset)
		}
	}
	return full, until
}
