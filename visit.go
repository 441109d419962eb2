package polite

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/polite/polite/internal/crew"
	"github.com/polite/polite/internal/pace"
	"github.com/polite/polite/terms"
)

// A visit is one request on its way through the Transport.
type visit struct {
	req         *http.Request
	source      source
	isForRobots bool
	userAgent   string
	queue       string    // the key of its host's queue
	now         time.Time // from [pace.Hosts.Now] at first, and exact once the request has to wait
	rules       *rules
	purpose     *purpose
	member      *crew.Member // nil unless a pool sends it
	sentAt      time.Time
	watch       *watch       // nil until it has to wait for something
	waiter      *pace.Waiter // nil unless it is in a queue
	arrival     int64
	reported    <-chan struct{} // of a refresh that it started, until the hook has had the event
	waited      time.Duration   // in the queue
	reason      Reason          // why it waited
}

// verdict returns the error for a request that r forbids, outright or for one of its uses.
func (v *visit) verdict(r *rules) error {
	policy, u := r.policy, v.req.URL
	if !allows(policy, u) {
		target := u.RequestURI()
		if policy.Allowed(target) {
			target = escapeHash(target)
		}
		return &DisallowedError{URL: v.url(), Agent: policy.Agent(), Rule: policy.Match(target).Rule}
	}
	if !v.purpose.canRefuse() {
		return nil
	}
	if reserved := v.purpose.reservation(terms.FromRobots(policy, u.RequestURI())); reserved != nil {
		reserved.URL, reserved.agent = v.url(), policy.Agent()
		return reserved
	}
	return nil
}

// receipt returns v's receipt, for a response that said so much.
func (v *visit) receipt(said terms.Terms, unread bool) Receipt {
	receipt := Receipt{URL: v.url(), Sent: v.sentAt, Terms: said, Unread: unread}
	r := v.rules
	if r == nil {
		return receipt
	}
	target := v.req.URL.RequestURI()
	receipt.Agent, receipt.Rule = r.policy.Agent(), r.policy.Match(target).Rule
	receipt.Terms = append(terms.FromRobots(r.policy, target), said...)
	receipt.RobotsStatus, receipt.RobotsFetched = r.Status, r.Fetched
	if r.Status/100 == 2 {
		receipt.RobotsSHA256 = hex.EncodeToString(r.sha256[:])
	} else if r.Status == 0 && r.Failure != nil { // It went out under AllowUnreachable.
		receipt.RobotsStatus = r.Failure.Status
	}
	return receipt
}

// awaitReport waits until the hook has had the event of a fetch that v started.
// It reports false if the given time comes first; zero is never.
func (v *visit) awaitReport(until time.Time) bool {
	if v.reported == nil {
		return true
	}
	_ = v.block(v.reported, until) // The caller's next step notices a cancel.
	select {
	case <-v.reported:
		v.reported = nil
		return true
	default:
		return false
	}
}

// arrivals numbers the requests that have had to wait for anything.
var arrivals atomic.Int64

// rank returns v's number among them.
func (v *visit) rank() int64 {
	if v.arrival == 0 {
		v.arrival = arrivals.Add(1)
	}
	return v.arrival
}

// count adds v to one of the counters of Stats, unless it is the caller's own request for robots.txt.
func (v *visit) count(counter *atomic.Int64) {
	if !v.isForRobots {
		counter.Add(1)
	}
}

func (v *visit) url() string { return v.req.URL.Redacted() }

func (v *visit) patience() pace.Patience {
	ctx := v.req.Context()
	deadline, ok := ctx.Deadline()
	if ok && v.cancel() != nil {
		// That is an http.Client's Timeout. Once it fires, the client reduces our error to text.
		deadline = deadline.Add(-10 * time.Millisecond)
	}
	isRedirect := v.req.Response != nil
	return pace.Patience{Deadline: deadline, NoWait: !isRedirect && ctx.Value(noWaitKey{}) != nil}
}

func (v *visit) cancel() <-chan struct{} {
	return v.req.Cancel //nolint:staticcheck // deprecated, but http.Client sets it and net/http obeys it
}

// block waits for a signal, or until a time unless that is zero, or until the request is cancelled.
func (v *visit) block(signal <-chan struct{}, until time.Time) error {
	var timeout <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-signal:
	case <-timeout:
	case <-v.req.Context().Done():
	case <-v.cancel():
	}
	v.now = time.Now()
	return v.cancelled()
}

// await waits for the end of a refresh, and then leaves its audience.
func (v *visit) await(a *audience) error {
	defer a.leave()
	for p, err := v.patience(), error(nil); ; {
		progress, news := a.look(p)
		tooLate, until := p.IsTooLate(v.now), p.Deadline
		switch {
		case progress.isDone:
			return err
		case tooLate && progress.failure != nil:
			e := unreachable(v.url(), progress.failure)
			if e.pastDeadline = true; e.RetryAt.Before(v.now) { // That try is under way.
				e.RetryAt = v.now.Add(time.Second)
			}
			return e
		case tooLate && progress.wait.Reason != "" || p.NoWait && progress.wait.BehindPages:
			return throttled(v.url(), p.Judge(pace.Forecast{At: v.now, Reason: pace.ReasonMaxInFlight}, v.now))
		case err != nil:
			return err
		case tooLate:
			until = time.Time{} // An http.Client's own Timeout is a moment later.
		}
		err = v.block(news, until)
	}
}

// sitOut waits for the end of a pause outside the queue, which only requests with rules may join.
func (v *visit) sitOut(pause pace.Forecast) error {
	if refusal := v.patience().Judge(pause, v.now); refusal != nil {
		return throttled(v.url(), refusal)
	}
	return v.block(nil, pause.At)
}

// cancelled returns why the caller has given up, or nil.
func (v *visit) cancelled() error {
	ctx := v.req.Context()
	if err := ctx.Err(); err != nil {
		cause := disown(ctx, context.Cause(ctx))
		if errors.Is(cause, err) {
			return cause
		}
		return fmt.Errorf("%w: %w", err, cause)
	}
	if cancel := v.cancel(); cancel != nil {
		select {
		case <-cancel:
			return context.Canceled
		default:
		}
	}
	return nil
}
