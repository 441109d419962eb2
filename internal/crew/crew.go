// Package crew lets a pool hand its workers to the Transport, through a request's
// context. The request then takes a worker only once its turn has come, so waiting costs none.
package crew

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/polite/polite/internal/places"
)

// A Member is one request of a pool, over all its hops and tries.
// The methods of a nil Member do nothing.
type Member struct {
	workers  *places.Places
	rank     int64
	onChange func(hasWorker bool)
	retired  atomic.Bool

	mu     sync.Mutex
	worker *places.Ticket // nil while it has none
}

// NewMember returns a Member without a worker. The lowest rank gets one first.
// It calls onChange each time that it takes a worker or gives one back.
func NewMember(workers *places.Places, rank int64, onChange func(hasWorker bool)) *Member {
	return &Member{workers: workers, rank: rank, onChange: onChange}
}

type key struct{}

// With returns a context whose requests are m.
func With(ctx context.Context, m *Member) context.Context { return context.WithValue(ctx, key{}, m) }

// From returns the Member that a request is, or nil.
func From(ctx context.Context) *Member {
	if m, _ := ctx.Value(key{}).(*Member); m != nil && !m.retired.Load() {
		return m
	}
	return nil
}

// Retire makes further requests with m's context outsiders. A handler may reuse that context, and has the worker already.
func (m *Member) Retire() { m.retired.Store(true) }

// Workers returns the workers of m's pool, or nil.
func (m *Member) Workers() *places.Places {
	if m == nil {
		return nil
	}
	return m.workers
}

// Hold gives m a worker that was taken for it.
func (m *Member) Hold(worker *places.Ticket) {
	if m != nil {
		m.swap(worker)
	}
}

// Release gives m's worker back, if it has one.
func (m *Member) Release() {
	if m != nil {
		m.swap(nil)
	}
}

// Take waits for a worker, unless m has one.
func (m *Member) Take(ctx context.Context) error {
	if m == nil || m.hasWorker() {
		return nil
	}
	wake := make(chan struct{}, 1)
	worker := m.workers.Ask(places.Claim{Rank: m.rank, Wake: wake})
	for !worker.IsHeld() {
		select {
		case <-wake:
		case <-ctx.Done():
			worker.Return()
			return ctx.Err()
		}
	}
	m.swap(worker)
	return nil
}

func (m *Member) hasWorker() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.worker != nil
}

func (m *Member) swap(worker *places.Ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.worker
	if m.worker = worker; (old == nil) != (worker == nil) {
		m.onChange(worker != nil)
	}
	old.Return()
}
