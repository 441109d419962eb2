package polite

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/polite/polite/internal/pace"
)

// A reporter counts what a Transport does, and tells the user's logger and hook.
type reporter struct {
	logger          *slog.Logger // may be nil, like onEvent
	onEvent         func(Event)
	counters        counters
	redirectWarning sync.Once
}

// refuse closes the body, as a RoundTripper must.
func (r *reporter) refuse(req *http.Request, v *visit, err error) error {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	r.refusal(v, err)
	return err
}

func (r *reporter) refusal(v *visit, err error) {
	v.awaitReport(time.Time{})
	var counter *atomic.Int64
	var reason Reason
	switch e, isThrottled := errors.AsType[*ThrottledError](err); {
	case isThrottled:
		counter, reason = &r.counters.throttled, e.Reason
	case errors.Is(err, ErrDisallowed):
		counter = &r.counters.disallowed
	case errors.Is(err, ErrUnreachable):
		counter = &r.counters.unreachable
	default:
		return
	}
	v.count(counter)
	if r.isObserved() {
		r.emit(Event{Kind: EventRefused, Host: v.queue, URL: v.url(), Reason: reason, Err: err})
	}
}

func (r *reporter) wait(v *visit) {
	r.counters.waited.Add(1)
	if r.isObserved() {
		r.emit(Event{Kind: EventWaited, Host: v.queue, URL: v.url(), Duration: v.waited, Reason: v.reason})
	}
}

func (r *reporter) pause(v *visit, e *ending, length time.Duration) {
	v.count(&r.counters.pauses)
	if !r.isObserved() {
		return
	}
	event := Event{Kind: EventPaused, Host: v.queue, URL: v.url(), Duration: length, Err: e.err}
	if e.err == nil {
		event.StatusCode = e.resp.StatusCode
	}
	r.emit(event)
}

func (r *reporter) redirectingBase(v *visit) {
	url := v.url()
	r.redirectWarning.Do(func() {
		cmp.Or(r.logger, slog.Default()).Warn("polite: the base transport follows redirects by itself, so they are not checked against robots.txt; "+
			"make the base a plain transport, and put the client that follows redirects above polite", "url", url)
	})
}

func (r *reporter) isObserved() bool { return r.onEvent != nil || r.logger != nil }

func (r *reporter) emit(e Event) {
	defer func() {
		if p := recover(); p != nil {
			cmp.Or(r.logger, slog.Default()).Error("polite: OnEvent panicked", "event", e.Kind, "panic", fmt.Sprint(p))
		}
	}()
	if r.logger != nil {
		e.log(r.logger)
	}
	if r.onEvent != nil {
		r.onEvent(e)
	}
}

type counters struct {
	// Every request counts here, so hosts are spread over cache lines.
	sent [pace.Stripes]struct {
		atomic.Int64
		_ [120]byte
	}
	waited, disallowed, unreachable, throttled, pauses, fetches, failedFetches atomic.Int64
}

// countFetch takes the event of a refresh, which is nil if the site was not asked.
func (c *counters) countFetch(e *Event) {
	if e == nil {
		return
	}
	c.fetches.Add(1)
	if e.Err != nil {
		c.failedFetches.Add(1)
	}
}
