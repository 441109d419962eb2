package polite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	storeTimeout = 2 * time.Second // for one call
	storeRetry   = time.Second     // how long callers are told to stay away after a failure
	leaseLength  = 5 * time.Second // how long a dead worker can hold the others up
)

// callStore runs one call to the Store within storeTimeout.
func (t *Transport) callStore(call func(context.Context, Store) error) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the store panicked: %v", p)
		}
		if errors.Is(err, context.DeadlineExceeded) { // must not pass for the request's own deadline
			err = fmt.Errorf("no answer within %v: %s", storeTimeout, err.Error())
		}
		if err != nil && t.opts.Logger != nil {
			t.opts.Logger.Warn("polite: store failed", "error", err.Error())
		}
	}()
	return call(ctx, t.opts.Store)
}

// A claim is one request's or one fetch's dealings with a lock in the Store.
// Without a Store it is nil, and then always granted.
type claim struct {
	t       *Transport
	key, id string

	leasedAt atomic.Pointer[time.Time] // nil until it is granted
	released atomic.Bool
	settled  chan struct{} // closed when the Store knows of the release

	mu          sync.Mutex // orders the calls to the Store, and guards the fields below
	renewal     *time.Timer
	needsUnlock bool // it may hold the lock or a place in line
}

func (t *Transport) newClaim(prefix, name string) *claim {
	if t.opts.Store == nil {
		return nil
	}
	return &claim{t: t, key: prefix + name, id: rand.Text(), settled: make(chan struct{})}
}

// ask asks for the lock once. A lease that it gets is renewed until release.
func (c *claim) ask(terms Claim) (state LockState, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released.Load() {
		return state, nil
	}
	terms.ID = c.id
	asked := time.Now()
	err = c.t.callStore(func(ctx context.Context, s Store) (err error) {
		state, err = s.Lock(ctx, c.key, terms)
		return err
	})
	granted := err == nil && state.Granted
	mayHold := terms.Lease > 0 && (granted || err != nil || c.isGranted())
	mayBeInLine := terms.Queue && !granted
	c.needsUnlock = mayHold || mayBeInLine
	if granted {
		c.leasedAt.Store(&asked)
	}
	if c.isGranted() && terms.Lease > 0 {
		terms.Queue = false
		c.renewal = time.AfterFunc(leaseLength/3, func() { _, _ = c.ask(terms) })
	}
	return state, err
}

func (c *claim) isGranted() bool { return c == nil || c.leasedAt.Load() != nil }

func (c *claim) hasLapsed() bool { return c != nil && time.Since(*c.leasedAt.Load()) >= leaseLength }

// release ends the claim in the background, the first time that it is called.
// A positive gap says that a request has just been sent.
func (c *claim) release(gap time.Duration) {
	if c == nil || c.released.Swap(true) {
		return
	}
	go func() {
		defer close(c.settled)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.renewal != nil {
			c.renewal.Stop()
		}
		if c.needsUnlock { // if this fails, the lease runs out
			_ = c.t.callStore(func(ctx context.Context, s Store) error { return s.Unlock(ctx, c.key, c.id, gap) })
		}
	}()
}

func (c *claim) settle() {
	if c != nil {
		<-c.settled
	}
}

// giveBack returns a claim that doesn't hold the lock, for a request that must wait after all.
func (c *claim) giveBack() *claim {
	if c == nil || !c.isGranted() {
		return c
	}
	c.release(0)
	return c.t.newClaim(c.key, "")
}
