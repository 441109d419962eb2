package fleet

import (
	"context"
	"time"
)

// A Store is polite.Store, whose comments are the contract. The public types
// can't be aliases of these, so the root converts between the two.
type Store interface {
	Get(ctx context.Context, key string) (value []byte, age time.Duration, err error)
	Set(ctx context.Context, key string, value []byte, lifetime time.Duration) error
	Lock(ctx context.Context, key string, claim Claim) (LockState, error)
	Unlock(ctx context.Context, key, id string, gap time.Duration) error
	Pause(ctx context.Context, key string, length time.Duration) error
}

// A Claim is polite.Claim.
type Claim struct {
	ID    string
	Gap   time.Duration
	Lease time.Duration
	Queue bool
}

// A LockState is polite.LockState.
type LockState struct {
	Granted             bool
	Shut, Paused, Retry time.Duration
}
