package polite

import (
	"context"
	"net/http"
	"time"

	"github.com/polite/polite/internal/header"
	"github.com/polite/polite/internal/pace"
	"github.com/polite/polite/internal/wire"
)

// A sleeper blocks until signal receives, or as the answer says. An error ends the wait.
type sleeper func(signal <-chan struct{}, why pace.Answer) error

// admit fills in the turn of a request for robots.txt, once its host isn't paused and has room.
func (t *Transport) admit(turn *pace.Turn, queue string, req pace.Request, sleep sleeper) (*pace.Refusal, error) {
	w := t.hosts.Join(queue, req, time.Now())
	defer w.Leave()
	for fleetAgrees := false; ; {
		var take *pace.Turn
		if fleetAgrees || t.fleet == nil {
			take = turn
		}
		switch answer := w.Poll(take, time.Now()); {
		case answer.Refusal != nil:
			return answer.Refusal, nil
		case answer.Reason != "":
			if err := sleep(w.Woken(), answer); err != nil && !req.IsTooLate(time.Now()) {
				return nil, err
			}
			fleetAgrees = false
		case take != nil:
			return nil, nil
		default:
			var storeErr error
			if err := sleep(inBackground(func() { storeErr = t.learnFleetPause(queue) }), pace.Answer{}); err != nil {
				return nil, err
			} else if storeErr != nil {
				return storeRefusal(storeErr, time.Now()), nil
			}
			fleetAgrees = true
		}
	}
}

func (t *Transport) learnFleetPause(queue string) error {
	paused, err := t.fleet.Paused(queue)
	if err == nil {
		t.hosts.Pause(queue, paused)
	}
	return err
}

// endRobots ends the turn of a request for robots.txt, whose response may be nil. It returns the pause that begins, if any.
func (t *Transport) endRobots(ctx context.Context, turn *pace.Turn, queue string, clock *wire.Clock, resp *http.Response) time.Duration {
	var o pace.Outcome
	if resp != nil && resp.StatusCode >= 400 {
		o.RetryAfter = header.RetryAfter(resp.Header)
	}
	pause, _ := turn.End(&o, wrapBody(ctx, resp))
	if pause > 0 {
		clock.Stop()
		defer clock.Resume()
		t.fleet.Pause(queue, pause)
	}
	return pause
}

// sendOwnRobots sends a caller's own request for robots.txt, which no rule forbids.
func (t *Transport) sendOwnRobots(v *visit) (resp *http.Response, err error) {
	if err := t.takeWorker(v); err != nil {
		return nil, t.refuse(v.req, v, err)
	}
	var turn pace.Turn
	req, waiting := v.req, *v // A closure over v would move every request's visit to the heap.
	refusal, err := t.admit(&turn, v.queue, pace.Request{Patience: v.patience(), Purpose: pace.ForRobots, Arrival: t.arrival(v)},
		func(signal <-chan struct{}, why pace.Answer) error { return waiting.block(signal, why.WakeAt) })
	if refusal != nil {
		err = throttled(v.url(), refusal)
	}
	if err != nil {
		return nil, t.refuse(req, v, err)
	}
	v.sentAt = time.Now()
	clock := t.startClock(req)
	defer func() {
		if pause := t.endRobots(req.Context(), &turn, v.queue, clock, resp); pause > 0 {
			clock.Stop()
			defer clock.Resume()
			t.reportPause(v, &ending{resp: resp}, pause)
		}
	}()
	return exchange(clock, t.base, t.outgoing(v))
}

// takeWorker gets a pool's request for robots.txt its worker before it joins the
// line, where a wait for one would hold up our own fetches.
func (t *Transport) takeWorker(v *visit) error {
	if v.member == nil {
		return nil
	}
	v.now = time.Now()
	if pause := t.hosts.Paused(v.queue, v.now); pause.Reason != "" {
		if err := v.sitOut(pause); err != nil {
			return err
		}
	}
	return v.member.Take(v.req.Context())
}

// inBackground runs a call that can't be cancelled, so that a request can stop waiting for it.
func inBackground(call func()) (done <-chan struct{}) {
	signal := make(chan struct{})
	go func() {
		defer close(signal)
		call()
	}()
	return signal
}
