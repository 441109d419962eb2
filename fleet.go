package polite

import (
	"context"
	"errors"
	"time"

	"github.com/polite/polite/internal/fleet"
	"github.com/polite/polite/internal/robots"
)

// errHostPaused ends a refresh that found the fleet's pause on its host, which is then ours too.
var errHostPaused = errors.New("the host is paused")

// askFleet asks the Store for the turn that is open to w in this process.
func (t *Transport) askFleet(v *visit, h *host, w *waiter, c *fleet.Lease) error {
	h.mu.Lock()
	terms := fleet.Claim{Gap: h.gap(w.rules, v.now), Queue: !w.noWait}
	h.mu.Unlock()
	if v.rules.paced {
		terms.Lease = fleet.LeaseLength
	}
	var state fleet.LockState
	var storeErr error
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		state, storeErr = c.Ask(terms)
	}()
	if err := v.block(answered, time.Time{}); err != nil {
		return err
	}
	if storeErr == nil && state.Granted {
		if opens := later(w.shutUntil, v.now.Add(state.Shut)); opens.After(v.now) {
			return v.block(nil, opens)
		}
		return nil
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	if storeErr != nil {
		h.refuseAll(storeErr, v.now)
		return nil
	}
	// What we learn here outlasts a Store that restarts empty.
	if state.Shut > 0 && v.rules.paced {
		h.charge(v.rules, v.now.Add(min(state.Shut, state.Retry)-terms.Gap))
	}
	h.pause(state.Paused, v.now)
	w.askAt, w.shutUntil = v.now.Add(max(state.Retry, time.Millisecond)), v.now.Add(state.Shut)
	if !v.rules.paced { // so the gap is another origin's, which only the Store knows of
		if state.Shut > t.opts.MaxPause {
			w.refusal = w.judge(forecast{w.shutUntil, ReasonDelay, true}, v.now)
		}
		h.rejudge(v.now)
	}
	return nil
}

// refuseAll empties the queue, or each waiter in turn would wait for a Store that is down.
func (h *host) refuseAll(storeErr error, now time.Time) {
	for h.queue.Len() > 0 {
		w := h.queue.Front().Value.(*waiter)
		w.refusal = &ThrottledError{RetryAt: now.Add(fleet.StoreRetry), Reason: ReasonStore, Err: storeErr}
		h.remove(w)
		w.signal()
	}
}

// fetchForFleet returns the fleet's record of a robots.txt, which we fetch if nobody else does.
func (f *fetcher) fetchForFleet(ctx context.Context) (robots.Record, error) {
	name := f.source.scheme + "://" + f.source.host
	if f.source.via != "" {
		name += "@" + f.source.via
	}
	return f.t.fleet.Record(ctx, fleet.File{
		Name: name, TTL: f.t.opts.CacheTTL, MaxBytes: f.t.opts.MaxRobotsBytes,
		Fetch: func(old robots.Record) (robots.Record, error) {
			if err := f.learnFleetPause(); err != nil {
				return old, err
			}
			return f.fetch(ctx, old), nil
		},
	})
}

func (f *fetcher) learnFleetPause() error {
	paused, err := f.t.fleet.Paused(f.queue)
	if err != nil || paused <= 0 {
		return err
	}
	h := f.t.scheduler.lock(f.queue)
	defer h.mu.Unlock()
	h.pause(paused, time.Now())
	return errHostPaused
}
