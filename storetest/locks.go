package storetest

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/polite/polite"
)

var granted, refused = polite.LockState{Granted: true}, polite.LockState{}

func claim(id string) polite.Claim { return polite.Claim{ID: id, Lease: lease} }

// paced returns a claim with a gap, which counts only once a request has been sent.
func paced(id string, gap time.Duration) polite.Claim {
	return polite.Claim{ID: id, Gap: gap, Lease: lease}
}

// queued returns a claim that joins the line.
func queued(id string) polite.Claim {
	return polite.Claim{ID: id, Gap: time.Hour, Lease: lease, Queue: true}
}

func lockHasOneHolder(t *trial) {
	t.want("a new lock", "k", claim("a"), granted)
	t.want("the holder asks again", "k", claim("a"), granted)
	t.want("a holds it", "k", claim("b"), refused)
	t.unlock("k", "b", 0)
	t.want("after an Unlock by one who doesn't hold it", "k", claim("c"), refused)
	t.unlock("k", "a", 0)
	t.want("after an Unlock without a gap", "k", paced("b", time.Hour), granted)
	t.unlock("k", "a", 0)
	t.want("after the last holder repeats its Unlock", "k", claim("c"), refused)
}

func locksAreAtomic(t *trial) {
	for round := range 40 {
		var grants atomic.Int32
		key := strconv.Itoa(round)
		together(8, func(i int) {
			if t.lock(key, claim("c"+strconv.Itoa(i))).Granted {
				grants.Add(1)
			}
		})
		if grants.Load() != 1 {
			t.errorf("%d of 8 claims at once were granted, want 1", grants.Load())
		}
		together(2, func(i int) {
			if i == round%2 {
				t.pause(key, time.Hour)
			} else {
				t.unlock(key, "d", 2*time.Hour)
			}
		})
		t.want("after Pause and Unlock at once", key, claim("d"), polite.LockState{Shut: 2 * time.Hour, Paused: time.Hour})
	}
}

func claimWithoutLeaseHoldsNothing(t *trial) {
	t.want("a new lock", "k", polite.Claim{ID: "a", Gap: time.Hour}, granted)
	t.want("after a claim without a lease", "k", claim("b"), granted)
	t.want("b holds it", "k", polite.Claim{ID: "a"}, refused)
	t.pause("k", time.Hour)
	t.want("it is paused", "k", polite.Claim{ID: "a"}, polite.LockState{Paused: time.Hour})
}

func leaseRunsOut(t *trial) {
	t.want("a new lock", "paced", polite.Claim{ID: "a", Gap: time.Hour, Lease: short}, granted)
	before := time.Now()
	t.want("a new lock", "k", polite.Claim{ID: "a", Lease: short}, granted)
	t.eventually("a lease to run out", func() bool { return t.lock("k", claim("b")).Granted })
	if took := time.Since(before); took < short-margin {
		t.errorf("a lease of %v ran out after %v", short, took)
	}

	time.Sleep(short)
	got := t.want("a lease with a gap has run out", "paced", claim("a"), polite.LockState{Shut: time.Hour})
	if got.Shut > time.Hour-short+2*margin || got.Shut < time.Hour+short-time.Since(t.start)-margin {
		t.errorf("%v after a lease of %v, %v is left of its gap of 1h, which should count from the lease's end", time.Since(t.start), short, got.Shut)
	}
}

func holderRenews(t *trial) {
	t.want("a new lock", "k", polite.Claim{ID: "a", Lease: short}, granted)
	t.want("the holder asks again", "k", claim("a"), granted)
	time.Sleep(short + margin)
	t.want("the first lease is over, and the second is not", "k", claim("b"), refused)

	t.want("a new lock", "wanted", claim("a"), granted)
	t.want("a holds it", "wanted", queued("b"), refused)
	t.want("the holder asks again while another waits", "wanted", claim("a"), granted)
}

func lineIsInOrder(t *trial) {
	t.want("a new lock", "k", queued("a"), granted)
	due := time.Now().Add(lease) // the first moment at which a place may lapse
	for _, id := range []string{"b", "c", "d", "e", "b"} {
		asked := time.Now()
		if at := asked.Add(t.want("a holds it", "k", queued(id), refused).Retry); at.Before(due) {
			due = at
		}
	}
	t.unlock("k", "d", 0)
	t.unlock("k", "a", 0)
	for _, id := range []string{"b", "c", "e"} {
		if t.lock("k", paced("newcomer", time.Hour)).Granted {
			if time.Since(due) < short { // or else this machine was too slow to keep the places
				t.errorf("a newcomer got the lock ahead of %s", id)
			}
			return
		}
		if !t.lock("k", queued(id)).Granted {
			t.errorf("%s is first in line, and was refused; b, c, d, e and b again had asked, and d had left", id)
		}
		t.unlock("k", id, 0)
	}
	t.want("all have had their turn", "k", claim("newcomer"), granted)
}

func onlyQueueKeepsAPlace(t *trial) {
	t.want("a new lock", "k", claim("a"), granted)
	t.want("a holds it", "k", paced("b", time.Hour), refused)
	t.unlock("k", "a", 0)
	t.want("b was refused, and had not queued", "k", claim("c"), granted)
}

func placeLastsUntilRetry(t *trial) {
	t.want("a new lock", "held", claim("a"), granted)
	before := time.Now()
	state := t.lock("held", polite.Claim{ID: "b", Gap: short, Lease: lease, Queue: true})
	t.unlock("held", "a", 0)
	time.Sleep(min(state.Retry, patience) / 2)
	t.eventually("the place of one who never came back to lapse", func() bool { return t.lock("held", claim("c")).Granted })
	if took := time.Since(before); took < state.Retry {
		t.errorf("a place lapsed after %v, and its Retry was %v", took, state.Retry)
	}
}

func gapShuts(t *trial) {
	t.want("a new lock", "k", claim("a"), granted)
	t.unlock("k", "a", 2*time.Hour)
	t.unlock("k", "a", 2*time.Hour)
	t.want("after a gap of 2h, given twice", "k", claim("b"), polite.LockState{Shut: 2 * time.Hour})
	t.want("the claim's gap is shorter", "k", paced("b", time.Hour), polite.LockState{Shut: 2 * time.Hour})
	t.want("the claim's gap is longer", "k", paced("b", 3*time.Hour), polite.LockState{Shut: 3 * time.Hour})
	t.unlock("k", "b", 0)
	t.want("after a further Unlock without a gap", "k", claim("c"), polite.LockState{Shut: 2 * time.Hour})

	t.want("a new lock", "other", claim("a"), granted)
	t.unlock("other", "b", time.Hour)
	t.unlock("other", "a", 0)
	t.want("after a gap from one who didn't hold it", "other", claim("c"), polite.LockState{Shut: time.Hour})
}

func gapBindsForADay(t *trial) {
	t.unlock("k", "a", 36*time.Hour)
	t.want("after a gap of 36h", "k", claim("b"), polite.LockState{Shut: day})
	t.want("the claim's own gap is 30h", "k", paced("b", 30*time.Hour), polite.LockState{Shut: 30 * time.Hour})
}

func gapEnds(t *trial) {
	before := time.Now()
	t.unlock("k", "a", short)
	var state polite.LockState
	t.eventually("a gap to end", func() bool {
		state = t.lock("k", claim("b"))
		return state.Granted
	})
	// An early grant must say how long to wait, so only rounding is forgiven here.
	if took := time.Since(before); took+state.Shut < short-2*time.Millisecond || state.Shut > margin {
		t.errorf("%v into a gap of %v, a claim got %+v", took, short, state)
	}
}

func pauseStopsGrants(t *trial) {
	for _, step := range []struct{ length, left time.Duration }{{2, 2}, {2, 2}, {1, 2}, {3, 3}} {
		t.pause("k", step.length*time.Hour)
		t.unlock("k", "a", 0)
		t.want("after a pause of "+(step.length*time.Hour).String(), "k", claim("a"), polite.LockState{Paused: step.left * time.Hour})
	}
}

func pauseEnds(t *trial) {
	before := time.Now()
	t.pause("k", short)
	t.eventually("a pause to end", func() bool { return t.lock("k", claim("a")).Granted })
	if took := time.Since(before); took < short-2*time.Millisecond {
		t.errorf("a pause of %v ended after %v", short, took)
	}
}
