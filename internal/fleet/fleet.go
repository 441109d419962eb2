// Package fleet shares turns, pauses and robots.txt records with other
// processes, through a Store.
package fleet

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"
)

const (
	// StoreRetry is how long callers are told to stay away after the Store has failed.
	StoreRetry = time.Second
	// LeaseLength is how long a dead worker can hold the others up.
	LeaseLength = 5 * time.Second
)

// These start the keys in a Store.
const (
	turnPrefix   = "turn:"   // a host's lock
	fetchPrefix  = "fetch:"  // the lock on fetching an origin's robots.txt
	robotsPrefix = "robots:" // its record
)

// A Fleet is one process's link to the others. A nil Fleet is a process that
// works alone: its leases are always granted, and it shares nothing.
type Fleet struct {
	store  Store
	calls  *calls
	pauses *pauses
}

// New returns a Fleet on store. It logs the store's failures unless logger is nil.
func New(store Store, logger *slog.Logger) *Fleet {
	calls := newCalls(logger)
	return &Fleet{store, calls, &pauses{store: store, calls: calls, untold: map[string]time.Time{}}}
}

// Turn returns a lease, not yet asked for, on the next turn of a queue.
func (f *Fleet) Turn(queue string) *Lease {
	if f == nil {
		return nil
	}
	return newLease(f, turnPrefix+queue)
}

// Pause tells the other workers of a pause. If that fails, it goes on trying in the background.
func (f *Fleet) Pause(queue string, length time.Duration) {
	if f != nil {
		f.pauses.tell(turnPrefix+queue, time.Now().Add(length))
	}
}

// Paused returns what is left of the fleet's pause on a queue.
func (f *Fleet) Paused(queue string) (time.Duration, error) {
	if f == nil {
		return 0, nil
	}
	var state LockState
	err := f.calls.run(urgent, func(ctx context.Context) (err error) {
		state, err = f.store.Lock(ctx, turnPrefix+queue, Claim{ID: rand.Text()}) // A claim without a lease holds nothing.
		return err
	})
	return state.Paused, err
}
