// Package fleet shares turns, pauses and robots.txt records with other
// processes, through a Store.
package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/polite/polite/internal/robots"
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

// A File is one robots.txt that the fleet shares.
type File struct {
	robots.Terms
	Name     string        // of its origin
	Patience time.Duration // how long to wait for another worker's fetch
	Share    *robots.Share
	// Fetch asks the site, and returns the record that follows old.
	Fetch func(old robots.Record) (robots.Record, error)
}

var errSlowWorker = errors.New("another worker's fetch did not end within RobotsTimeout")

// Record returns the fleet's record of a file. If that has expired, one worker
// fetches the file while the others wait.
func (f *Fleet) Record(file File) (rec robots.Record, err error) {
	lease := newLease(f, fetchPrefix+file.Name)
	defer func() {
		if lease.Release(0); err == nil {
			<-lease.Settled() // The process may exit once we return.
			rec.Unpack(file.Share, file.MaxBytes)
		}
	}()
	for patience := file.Patience; ; {
		// This also runs right after a grant, since another worker may just have stored the file.
		rec, err := f.load(file, lease.urgency())
		if err != nil || time.Now().Before(rec.Expires(file.TTL)) {
			return rec, err
		}
		if lease.IsGranted() {
			if rec, err = file.Fetch(rec); err == nil {
				rec.Unpack(file.Share, file.MaxBytes)
				f.save(file, rec)
			}
			return rec, err
		}
		if patience <= 0 {
			rec.Failure = &robots.Failure{Err: errSlowWorker, RetryAt: time.Now().Add(StoreRetry)}
			return rec, nil
		}
		state, err := lease.Ask(Claim{Lease: LeaseLength})
		if err != nil {
			return rec, err
		}
		if !state.Granted {
			wait := min(max(state.Retry, time.Millisecond), patience)
			time.Sleep(wait)
			patience -= wait
		}
	}
}

func (f *Fleet) load(file File, u urgency) (robots.Record, error) {
	var value []byte
	var stored time.Time
	err := f.calls.run(u, func(ctx context.Context) error {
		found, age, err := f.store.Get(ctx, robotsPrefix+file.Name)
		value, stored = found, time.Now().Add(-max(age, 0))
		return err
	})
	if err != nil {
		return robots.Record{}, err
	}
	return robots.Decode(value, stored), nil
}

// save ignores a failure, after which other workers only fetch the file again.
func (f *Fleet) save(file File, rec robots.Record) {
	value, lifetime := robots.Encode(rec, time.Now())
	_ = f.calls.run(urgent, func(ctx context.Context) error { return f.store.Set(ctx, robotsPrefix+file.Name, value, lifetime) })
}
