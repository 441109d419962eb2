package pace

import "time"

const (
	firstBackoff      = time.Second
	maxBusyBackoff    = time.Minute
	maxFailureBackoff = 5 * time.Second // so that a run of broken pages costs a healthy host little

	downAfter = 5 * time.Minute // of nothing but failures
	downPause = time.Minute
)

// pauses decides how long a host rests after its answers. The host's lock guards it.
type pauses struct {
	until     time.Time
	downUntil time.Time     // until then, requests are refused at once
	backoff   time.Duration // the last pause that we chose for a busy host; 0 once it is well
	begun     uint32        // how many there have been

	failures     int // in a row
	failingSince time.Time
}

// learn returns the pause that an outcome calls for, or 0. The parameter others
// counts the host's other requests that await their headers.
//
// Requests that were already out when the last pause began will be refused for
// the same reason. Their answers are no news, and neither double nor end the back-off.
func (p *pauses) learn(config *Config, o *Outcome, isNews bool, others int) time.Duration {
	if o.Kind == Abandoned || o.Kind == Unsent {
		return 0
	}
	if isNews && o.Kind.isAnswer() && o.Kind != Busy {
		p.backoff = 0
	}
	length := max(p.asked(o, isNews, others), p.afterFailure(config, o.Kind == Broken || o.Kind == Failed))
	if length > 0 && isNews {
		p.begun++
	}
	return length
}

// asked returns the pause that the host has asked for. The first way of asking that applies decides.
func (p *pauses) asked(o *Outcome, isNews bool, others int) (length time.Duration) {
	if o.RetryAfter > 0 {
		return o.RetryAfter
	}
	for _, q := range o.Quotas {
		if q.Remaining <= others {
			length = max(length, q.Reset)
		}
	}
	switch {
	case length > 0 || o.Kind != Busy:
		return length
	case o.BareReset > 0:
		return o.BareReset
	case isNews:
		p.backoff = min(max(2*p.backoff, firstBackoff), maxBusyBackoff)
	}
	return max(p.backoff, firstBackoff)
}

// afterFailure counts a run of failures, and returns the pause for it.
func (p *pauses) afterFailure(config *Config, failed bool) time.Duration {
	if !failed {
		p.failures = 0
		return 0
	}
	now := time.Now()
	if p.failures++; p.failures == 1 {
		p.failingSince = now
	}
	switch {
	case p.failures < config.MaxFailures:
		return 0
	case now.Sub(p.failingSince) >= max(downAfter, config.MaxPause):
		p.downUntil = now.Add(downPause)
		return downPause
	}
	return min(firstBackoff<<min(p.failures-config.MaxFailures, 8), maxFailureBackoff, config.MaxPause)
}

// forecast is for a request that has to wait for nothing but the pause.
func (p *pauses) forecast(config *Config, now time.Time) Forecast {
	if !now.Before(p.until) {
		return Forecast{At: now}
	}
	return Forecast{At: p.until, Reason: ReasonPause, PastMaxPause: p.until.Sub(now) > config.MaxPause, IsDown: now.Before(p.downUntil)}
}
