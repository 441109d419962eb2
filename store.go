package polite

import (
	"context"
	"time"

	"github.com/polite/polite/internal/fleet"
)

// A Store holds what the processes of a fleet share, so that they look like
// one crawler. Package filestore has one in a folder, and package redisstore one
// for Redis and Valkey. Package storetest holds any other to this contract.
//
// It offers values that expire, and a paced lock: one that is leased, that is
// granted in order of arrival, and that stays shut for a while after each use.
// Values and locks never have the same key. A key may hold any bytes.
//
// Each method must be atomic, safe to repeat, and return when ctx ends. All
// times are spans, to be measured on the store's one clock. An error makes the
// request that needed the store fail with a [ThrottledError].
type Store interface {
	// Get returns the value under key and the time since it was set, or nil if there is none.
	Get(ctx context.Context, key string) (value []byte, age time.Duration, err error)

	// Set stores value under key until lifetime has passed.
	Set(ctx context.Context, key string, value []byte, lifetime time.Duration) error

	// Lock answers a claim, without blocking. It grants the lock if nobody holds
	// it, it is neither shut nor paused, and nobody is ahead in line. A claim
	// by the holder renews its lease. A lease that runs out counts as an Unlock
	// at that moment, with the claim's Gap.
	Lock(ctx context.Context, key string, claim Claim) (LockState, error)

	// Unlock frees the lock if id holds it, and takes id out of the line. A
	// positive gap means that a request was just sent: whoever holds it, the
	// lock is then shut for that long. A gap above a day may be cut to a day.
	Unlock(ctx context.Context, key, id string, gap time.Duration) error

	// Pause stops the lock from being granted for the given time. It never shortens a pause.
	Pause(ctx context.Context, key string, length time.Duration) error
}

// A Claim asks a [Store] for a lock.
type Claim struct {
	ID    string        // letters and digits, the same each time that one request asks
	Gap   time.Duration // for this claim, the lock is shut at least this long after the last send
	Lease time.Duration // how long a grant lasts; if zero, it holds nothing and only reads the state
	Queue bool          // if refused, keep a place in line until shortly after LockState.Retry
}

// A LockState is a [Store]'s answer to a [Claim].
type LockState struct {
	Granted bool
	// Shut is what is left of the gap. A store may grant a lock that is shut for
	// a few milliseconds more, to save a round trip; the claimant waits them out.
	Shut time.Duration
	// Paused is what is left of a pause. A holder that renews its lease may be told of one too.
	Paused time.Duration
	// Retry is when to ask again, if the lock was not granted. It is positive,
	// and ideally just before the claim's turn, or sooner if that is uncertain.
	Retry time.Duration
}

// A fleetStore converts between a Store's types and those of package fleet.
type fleetStore struct{ Store }

func (s fleetStore) Lock(ctx context.Context, key string, claim fleet.Claim) (fleet.LockState, error) {
	state, err := s.Store.Lock(ctx, key, Claim(claim))
	return fleet.LockState(state), err
}
