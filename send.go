package polite

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/polite/polite/internal/pace"
	"github.com/polite/polite/internal/readahead"
	"github.com/polite/polite/internal/wire"
)

// sendAndLearn sends v in its turn, which ends even if the base panics.
func (t *Transport) sendAndLearn(v *visit, u *turn) (resp *http.Response, err error) {
	t.counters.sent[u.Stripe()].Add(1)
	if u.IsHolding() {
		t.robots.watch(v)
		held := &heldTurn{t: t, visit: *v, turn: *u} // Pointers would move every request's visit and turn to the heap.
		defer func() { *v = held.visit }()
		return held.send()
	}
	clock := t.startClock(v.req)
	defer func() { t.learn(v, u, clock, &ending{resp: resp, err: err}) }()
	return exchange(clock, t.base, t.outgoing(v))
}

// pass sends a skipped request through the base, within Options.Timeout.
func (t *Transport) pass(v *visit, req *http.Request) (*http.Response, error) {
	if err := v.member.Take(req.Context()); err != nil {
		return nil, t.refuse(req, v, err)
	}
	v.req, v.purpose, v.sentAt = req, t.purposeOf(req), time.Now()
	resp, err := exchange(t.startClock(req), t.base, req)
	if req.Context().Done() != nil {
		wrapBody(req.Context(), resp)
	}
	return resp, err
}

// exchange is the one way by which a caller's request reaches the base.
func exchange(clock *wire.Clock, base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := clock.RoundTrip(base, req)
	if err != nil {
		return nil, disown(req.Context(), err)
	}
	return resp, nil
}

// noteRewriting remembers a base that changes the host of a request, whose hooks would pass for a stranger's.
func (t *Transport) noteRewriting(req *http.Request, resp *http.Response) {
	if wire.IsRewritten(req, resp) {
		t.baseRewrites.Store(true)
	}
}

func (t *Transport) startClock(req *http.Request) *wire.Clock {
	if t.opts.Timeout <= 0 {
		return nil
	}
	return wire.Start(req.Context(), t.opts.Timeout)
}

// outgoing returns v's request, or a copy of it with the headers that we must set.
func (t *Transport) outgoing(v *visit) *http.Request {
	req := v.req
	if t.opts.UserAgent != "" && !slices.Equal(req.Header["User-Agent"], []string{t.opts.UserAgent}) {
		req = withHeader(req, "User-Agent", t.opts.UserAgent)
	}
	if v.purpose.needsTerms() {
		for name, values := range v.req.Header {
			if strings.EqualFold(name, "Accept-Encoding") {
				req = withHeader(req, "Accept-Encoding", readahead.Readable(values))
			}
		}
	}
	return req
}

// withHeader returns a copy of req in which one header is replaced, however its name was spelled.
func withHeader(req *http.Request, name, value string) *http.Request {
	// One allocation holds both the request and the value.
	clone := &struct {
		http.Request
		values [1]string
	}{*req, [1]string{value}}
	clone.Header = make(http.Header, len(req.Header)+1)
	for other, values := range req.Header {
		if len(other) != len(name) || !strings.EqualFold(other, name) {
			clone.Header[other] = values
		}
	}
	clone.Header[name] = clone.values[:]
	return &clone.Request
}

// A heldTurn is a turn on a host with a gap, which is held until the request
// has been written. It implements [wire.Turn].
type heldTurn struct {
	t     *Transport
	visit visit
	turn  turn
}

func (h *heldTurn) send() (resp *http.Response, err error) {
	t, v := h.t, &h.visit
	s := &wire.Send{Base: t.base, Turn: h, Clock: wire.Start(v.req.Context(), t.opts.Timeout), Rewrites: t.baseRewrites.Load()}
	defer func() {
		t.noteRewriting(v.req, resp)
		t.learn(v, &h.turn, s.Clock, &ending{resp, err, s.IsUnsent()})
	}()
	return exchange(s.Clock, s, t.outgoing(v))
}

func (h *heldTurn) Stale() bool {
	v := &h.visit
	r := h.t.robots.newest(v)
	if r != v.rules && (r.policy == nil || v.verdict(r) != nil) {
		return true
	}
	return h.turn.Stale(&r.pace) || h.turn.lease.IsLost()
}

func (h *heldTurn) Wrote() {
	if gap, started := h.turn.Wrote(); started {
		h.turn.lease.Release(gap)
	}
}

func (h *heldTurn) Again(used bool) error {
	h.giveUp(used)
	return h.report(h.t.waitAgain(&h.visit, &h.turn))
}

func (h *heldTurn) Refuse(used bool) error {
	h.giveUp(used)
	v := &h.visit
	v.now = time.Now()
	if err := h.t.check(v); err != nil {
		return h.report(err)
	}
	return h.report(throttled(v.url(), h.t.hosts.Refusal(v.queue, &v.rules.pace, v.now)))
}

func (h *heldTurn) giveUp(used bool) {
	_, gap := h.turn.End(&pace.Outcome{Kind: givenUp(used)}, nil)
	h.turn.lease.Release(gap)
	h.visit.member.Release()
}

func (h *heldTurn) report(err error) error {
	if err != nil {
		h.t.reportRefusal(&h.visit, err)
	}
	return err
}

func givenUp(sent bool) pace.Kind {
	if sent {
		return pace.Abandoned
	}
	return pace.Unsent
}
