package pace

import "time"

const (
	firstBackoff = time.Second
	maxBackoff   = time.Minute
)

// pauses decides how long a host rests after its answers. The host's lock guards it.
type pauses struct {
	until   time.Time
	backoff time.Duration // the last pause that we chose ourselves; 0 once the host is well
	begun   uint32        // how many there have been
}

// learn returns the pause that an outcome calls for, or 0.
//
// Requests that were already out when the last pause began will be refused for
// the same reason. Their answers are no news, and neither double nor end the back-off.
func (p *pauses) learn(o Outcome, isNews bool) time.Duration {
	if o.Kind != Busy {
		if isNews && o.Kind == Answered {
			p.backoff = 0
		}
		return 0
	}
	if isNews {
		p.begun++
	}
	if o.RetryAfter > 0 {
		return o.RetryAfter
	}
	if isNews {
		p.backoff = min(max(2*p.backoff, firstBackoff), maxBackoff)
	}
	return max(p.backoff, firstBackoff)
}
