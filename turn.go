package polite

import (
	"net/http"
	"time"

	"github.com/polite/polite/internal/fleet"
	"github.com/polite/polite/internal/header"
)

const (
	firstBackoff = time.Second
	maxBackoff   = time.Minute
)

// A turn is leave to send one request to a host.
type turn struct {
	host    *host
	rules   *rules
	claim   *fleet.Lease // its counterpart in the Store, if there is one
	sentAt  time.Time    // as far as we know
	pauses  uint32       // the host's count at the grant
	holding bool         // the next gap has not started
	ended   bool
}

func (h *host) grant(r *rules, now time.Time) turn {
	h.inFlight++
	if r.paced {
		h.interval = h.gap(r, now)
		// A gap of zero now may not be one by the time of the response, or on another worker's clock.
		h.held = h.interval > 0 || h.opts.LatencyFactor > 0 || h.opts.Store != nil
	}
	if !h.held {
		h.charge(r, now)
	}
	return turn{host: h, rules: r, sentAt: now, pauses: h.pauses, holding: h.held}
}

// wrote notes that the request's headers have just been written. It never blocks for long.
func (u *turn) wrote() {
	h := u.host
	h.mu.Lock()
	defer h.mu.Unlock()
	u.sentAt = time.Now()
	h.charge(u.rules, u.sentAt)
	if !h.opts.DelayFromResponse {
		u.letGo()
		u.claim.Release(h.interval)
	}
}

// isStale reports whether what the turn was granted on has changed, as it may during a slow dial.
func (u *turn) isStale() bool {
	u.host.mu.Lock()
	defer u.host.mu.Unlock()
	now := time.Now()
	return now.Before(u.host.pausedUntil) || u.rules.nextVisit(now).After(now) || u.claim.HasLapsed()
}

func (u *turn) letGo() {
	if u.holding {
		u.holding, u.host.held = false, false
	}
	u.host.wakeHead()
}

// An outcome is how a request ended.
type outcome struct {
	resp      *http.Response // nil if it failed
	abandoned bool           // by its caller, so it says nothing about the host
	unsent    bool           // for certain
}

// end learns from the outcome and frees the host, in one step, so that no
// request slips out before a pause. It returns the pause and the gap that
// begin now, if any.
func (u *turn) end(o outcome) (pause, gap time.Duration) {
	h := u.host
	h.mu.Lock()
	defer h.mu.Unlock()
	if u.ended {
		return 0, 0
	}
	u.ended = true
	h.inFlight--
	if u.rules.paced {
		now := time.Now()
		if h.opts.LatencyFactor > 0 && !o.abandoned {
			h.learnLatency(now.Sub(u.sentAt), o.resp != nil)
			if u.rules.id == h.lastID {
				h.measureGap(u.rules)
			}
		}
		if u.holding && !o.unsent {
			h.charge(u.rules, now)
			gap = h.interval
		}
	}
	u.letGo()
	if o.resp != nil {
		pause = h.learnStatus(o.resp, u.pauses == h.pauses)
	}
	return pause, gap
}

func (h *host) learnLatency(took time.Duration, answered bool) {
	if took > h.latency {
		h.latency = took
	} else if answered { // a quick failure is no sign of health
		h.latency = (h.latency + took) / 2
	}
}

// learnStatus pauses the host after a 429 or 503. An answer is news unless its
// request was already out when the last pause began, and only news doubles or ends the back-off.
func (h *host) learnStatus(resp *http.Response, isNews bool) (pause time.Duration) {
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		if isNews {
			h.backoff = 0
		}
		return 0
	}
	now := time.Now()
	if pause = header.RetryAfter(resp.Header, now); pause == 0 {
		if isNews {
			h.backoff = min(max(2*h.backoff, firstBackoff), maxBackoff)
		}
		pause = max(h.backoff, firstBackoff)
	}
	if isNews {
		h.pauses++
	}
	h.pause(pause, now)
	return pause
}

func (h *host) pause(length time.Duration, now time.Time) {
	if until := now.Add(length); length > 0 && until.After(h.pausedUntil) {
		h.pausedUntil = until
		h.rejudge(now)
	}
}
