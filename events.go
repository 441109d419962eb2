package polite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
)

// An EventKind says what an [Event] is about. Later releases may add kinds.
type EventKind string

// These are the kinds of event, each with the fields that it sets beside Host and URL.
const (
	// EventFetched is a fetch of robots.txt that settled the rules: StatusCode, Duration.
	EventFetched EventKind = "fetched"
	// EventRefreshFailed is a fetch that failed, whether or not there is an earlier copy: StatusCode, Duration, Err.
	EventRefreshFailed EventKind = "refresh-failed"
	// EventRefused is a request that was refused, or whose page was withheld for its terms: Err, and Reason if it was throttled.
	EventRefused EventKind = "refused"
	// EventWaited is a request that queued for its turn: Duration, Reason.
	// It comes once the request has been sent, so that a slow hook holds up no other.
	EventWaited EventKind = "waited"
	// EventPaused is an answer or a failure that paused its host: Duration, and StatusCode or else Err.
	EventPaused EventKind = "paused"
)

// An Event is something that a [Transport] did, for [Options.OnEvent].
type Event struct {
	Kind       EventKind
	Host       string // the key of the queue
	URL        string // of the request or the robots.txt, with any password masked
	StatusCode int
	Duration   time.Duration // of the fetch, the wait or the pause
	Reason     Reason
	Err        error
}

func (t *Transport) isObserved() bool { return t.opts.OnEvent != nil || t.opts.Logger != nil }

func (t *Transport) reportRefusal(v *visit, err error) {
	v.awaitReport(time.Time{})
	var counter *atomic.Int64
	var reason Reason
	switch e, isThrottled := errors.AsType[*ThrottledError](err); {
	case isThrottled:
		counter, reason = &t.counters.throttled, e.Reason
	case errors.Is(err, ErrDisallowed):
		counter = &t.counters.disallowed
	case errors.Is(err, ErrUnreachable):
		counter = &t.counters.unreachable
	default:
		return
	}
	v.count(counter)
	if t.isObserved() {
		t.emit(Event{Kind: EventRefused, Host: v.queue, URL: v.url(), Reason: reason, Err: err})
	}
}

func (t *Transport) reportWait(v *visit) {
	t.counters.waited.Add(1)
	if t.isObserved() {
		t.emit(Event{Kind: EventWaited, Host: v.queue, URL: v.url(), Duration: v.waited, Reason: v.reason})
	}
}

func (t *Transport) reportPause(v *visit, e *ending, length time.Duration) {
	v.count(&t.counters.pauses)
	if !t.isObserved() {
		return
	}
	event := Event{Kind: EventPaused, Host: v.queue, URL: v.url(), Duration: length, Err: e.err}
	if e.err == nil {
		event.StatusCode = e.resp.StatusCode
	}
	t.emit(event)
}

func (t *Transport) warnOfRedirects(v *visit) {
	url := v.url()
	t.redirectWarning.Do(func() {
		cmp.Or(t.opts.Logger, slog.Default()).Warn("polite: the base transport follows redirects by itself, so they are not checked against robots.txt; "+
			"make the base a plain transport, and put the client that follows redirects above polite", "url", url)
	})
}

func (t *Transport) emit(e Event) {
	defer func() {
		if p := recover(); p != nil {
			cmp.Or(t.opts.Logger, slog.Default()).Error("polite: OnEvent panicked", "event", e.Kind, "panic", fmt.Sprint(p))
		}
	}()
	if t.opts.Logger != nil {
		e.log(t.opts.Logger)
	}
	if t.opts.OnEvent != nil {
		t.opts.OnEvent(e)
	}
}

var logLevels = map[EventKind]slog.Level{
	EventFetched:       slog.LevelDebug,
	EventWaited:        slog.LevelDebug,
	EventRefused:       slog.LevelInfo,
	EventPaused:        slog.LevelWarn,
	EventRefreshFailed: slog.LevelWarn,
}

func (e Event) log(logger *slog.Logger) {
	attrs := []slog.Attr{slog.String("host", e.Host), slog.String("url", e.URL)}
	if e.StatusCode != 0 {
		attrs = append(attrs, slog.Int("status", e.StatusCode))
	}
	if e.Duration != 0 {
		attrs = append(attrs, slog.Duration("duration", e.Duration))
	}
	if e.Reason != "" {
		attrs = append(attrs, slog.String("reason", string(e.Reason)))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	logger.LogAttrs(context.Background(), logLevels[e.Kind], "polite: "+string(e.Kind), attrs...)
}
