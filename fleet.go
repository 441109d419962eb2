package polite

import (
	"context"
	"errors"
	"time"

	"github.com/polite/polite/internal/robots"
)

// These start the keys in a Store.
const (
	turnPrefix   = "turn:"   // a host's lock
	fetchPrefix  = "fetch:"  // the lock on fetching an origin's robots.txt
	robotsPrefix = "robots:" // its record
)

// errHostPaused ends a refresh that found the fleet's pause on its host, which is then ours too.
var errHostPaused = errors.New("the host is paused")

// askFleet asks the Store for the turn that is open to w in this process.
func (t *Transport) askFleet(v *visit, h *host, w *waiter, c *claim) error {
	h.mu.Lock()
	terms := Claim{Gap: h.gap(w.rules, v.now), Queue: !w.noWait}
	h.mu.Unlock()
	if v.rules.paced {
		terms.Lease = leaseLength
	}
	var state LockState
	var storeErr error
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		state, storeErr = c.ask(terms)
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
		w.refusal = &ThrottledError{RetryAt: now.Add(storeRetry), Reason: ReasonStore, Err: storeErr}
		h.remove(w)
		w.signal()
	}
}

func (t *Transport) sharePause(queue string, length time.Duration) {
	if t.opts.Store != nil { // if this fails, the others get a 429 of their own
		_ = t.callStore(func(ctx context.Context, s Store) error { return s.Pause(ctx, turnPrefix+queue, length) })
	}
}

// fetchForFleet returns the fleet's record of a robots.txt. If that is stale,
// one worker fetches the file while the others wait.
func (f *fetcher) fetchForFleet(ctx context.Context) (robots.Record, error) {
	name := f.source.scheme + "://" + f.source.host
	if f.source.via != "" {
		name += "@" + f.source.via
	}
	c := f.t.newClaim(fetchPrefix, name)
	defer c.settle()
	defer c.release(0)
	for {
		rec, err := f.t.loadRecord(robotsPrefix + name)
		if err != nil || time.Now().Before(rec.Expires(f.t.opts.CacheTTL)) {
			return rec, err
		}
		if c.isGranted() { // and nobody fetched it just before
			if err := f.learnFleetPause(); err != nil {
				return rec, err
			}
			rec = f.fetch(ctx, rec)
			f.t.saveRecord(robotsPrefix+name, rec)
			return rec, nil
		}
		state, err := c.ask(Claim{Lease: leaseLength})
		if err != nil {
			return rec, err
		}
		if !state.Granted {
			select {
			case <-time.After(max(state.Retry, time.Millisecond)):
			case <-ctx.Done():
				rec.Failure = &robots.Failure{Err: errSlowWorker, RetryAt: time.Now().Add(storeRetry)}
				return rec, nil
			}
		}
	}
}

var errSlowWorker = errors.New("another worker's fetch did not end within RobotsTimeout")

func (f *fetcher) learnFleetPause() error {
	state, err := f.t.newClaim(turnPrefix, f.queue).ask(Claim{}) // which holds nothing
	if err != nil || state.Paused <= 0 {
		return err
	}
	h := f.t.scheduler.lock(f.queue)
	defer h.mu.Unlock()
	h.pause(state.Paused, time.Now())
	return errHostPaused
}

// loadRecord returns the zero record, which is stale, for a value that is missing or can't be read.
func (t *Transport) loadRecord(key string) (rec robots.Record, err error) {
	err = t.callStore(func(ctx context.Context, s Store) error {
		value, age, err := s.Get(ctx, key)
		if err == nil {
			rec = robots.Decode(value, time.Now().Add(-max(age, 0)), t.opts.MaxRobotsBytes)
		}
		return err
	})
	return rec, err
}

// saveRecord ignores a failure, after which other workers only fetch the file again.
func (t *Transport) saveRecord(key string, rec robots.Record) {
	value, lifetime := robots.Encode(rec, time.Now())
	_ = t.callStore(func(ctx context.Context, s Store) error { return s.Set(ctx, key, value, lifetime) })
}
