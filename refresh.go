package polite

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/polite/polite/internal/fleet"
	"github.com/polite/polite/internal/robots"
)

// A refresh is one fetch of a robots.txt, or one reading of it from the Store,
// for all the requests that wait for it. It runs in a goroutine of its own, so it
// outlives any one of them, and it takes nothing from their contexts.
type refresh struct {
	t         *Transport
	source    source
	userAgent string
	queue     string

	done     chan struct{} // closed once rules and err are set
	rules    *rules
	err      error         // errHostPaused, or the Store's
	event    *Event        // nil if the site was not asked
	reported chan struct{} // closed once the hook has had the event
}

// errHostPaused ends a refresh that found the fleet's pause on its host, which is then ours too.
var errHostPaused = errors.New("the host is paused")

func (t *Transport) newRefresh(v *visit) *refresh {
	return &refresh{
		t: t, source: v.source.clone(), userAgent: v.userAgent, queue: v.queue,
		done: make(chan struct{}), reported: make(chan struct{}),
	}
}

// run replaces old, which may be nil.
func (r *refresh) run(old *rules) {
	if r.rules, r.err = r.load(old); r.err == nil {
		r.t.robots.put(r.rules)
		if r.rules.policy != nil {
			r.t.hosts.Revise(r.queue, &r.rules.pace)
		}
	}
	r.t.robots.endRefresh(r.source)
	r.t.counters.countFetch(r.event)
	close(r.done) // This comes first, since the hook may request this very host.
	defer close(r.reported)
	if r.event != nil {
		r.t.emit(*r.event)
	}
}

func (r *refresh) load(old *rules) (*rules, error) {
	var previous robots.Record
	if old != nil {
		previous = old.Record
	}
	if r.t.fleet == nil {
		return r.t.newRules(r.source, r.fetch(previous), old), nil
	}
	shared, err := r.t.fleet.Record(fleet.File{
		Name: r.source.name(), TTL: r.t.opts.CacheTTL, MaxBytes: r.t.opts.MaxRobotsBytes, Patience: r.t.opts.RobotsTimeout,
		Fetch: func(old robots.Record) (robots.Record, error) {
			if err := r.learnFleetPause(); err != nil {
				return old, err
			}
			return r.fetch(old), nil
		},
	})
	if err != nil {
		return nil, err
	}
	if shared.Failure != nil && previous.Fetched.After(shared.Fetched) {
		shared.Copy = previous.Copy // The Store has lost what we still know.
	}
	return r.t.newRules(r.source, shared, old), nil
}

// fetch asks the site, and returns the record that follows old.
func (r *refresh) fetch(old robots.Record) robots.Record {
	ctx, cancel := context.WithTimeout(context.Background(), r.t.opts.RobotsTimeout)
	defer cancel()
	start, u := time.Now(), r.source.robotsURL()
	u.Host = cmp.Or(r.source.via, u.Host)
	rec, status := robots.Fetch(ctx, robots.Request{
		URL: u, Host: r.source.host, UserAgent: r.userAgent, Base: r.t.base,
		MaxBytes: r.t.opts.MaxRobotsBytes, Timeout: r.t.opts.RobotsTimeout, BeforeRetry: r.checkPause,
	}, old)
	r.event = &Event{Kind: EventFetched, Host: r.queue, URL: r.source.robotsURL().String(), StatusCode: status, Duration: time.Since(start)}
	if rec.Failure != nil {
		r.event.Kind, r.event.Err = EventRefreshFailed, unreachable(r.event.URL, rec.Failure)
	}
	return rec
}

// checkPause gives up the tries that are left if the host has asked for a pause since the first.
func (r *refresh) checkPause(*http.Request) error {
	if r.t.hosts.Paused(r.queue, time.Now()).Reason != "" {
		return errHostPaused
	}
	return nil
}

func (r *refresh) learnFleetPause() error {
	paused, err := r.t.fleet.Paused(r.queue)
	if err != nil || paused <= 0 {
		return err
	}
	r.t.hosts.Pause(r.queue, paused)
	return errHostPaused
}
