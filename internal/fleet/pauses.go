package fleet

import (
	"context"
	"sync"
	"time"
)

const pauseRetry = 2 * time.Second

// pauses tells the Store of pauses. One that it can't be told is tried again while it lasts.
type pauses struct {
	store Store
	calls *calls

	mu     sync.Mutex
	untold map[string]time.Time // when each ends, by key; each has one timer running
}

func (p *pauses) tell(key string, until time.Time) {
	if p.try(key, until) == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	known, hasTimer := p.untold[key]
	if until.After(known) {
		p.untold[key] = until
	}
	if !hasTimer {
		time.AfterFunc(pauseRetry, func() { p.tell(key, p.take(key)) })
	}
}

func (p *pauses) take(key string) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.untold, key)
	return p.untold[key]
}

func (p *pauses) try(key string, until time.Time) error {
	if time.Until(until) <= 0 {
		return nil
	}
	return p.calls.run(urgent, func(ctx context.Context) error { return p.store.Pause(ctx, key, max(time.Until(until), 0)) })
}
