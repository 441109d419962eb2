package polite

import (
	"context"
	"log/slog"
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
