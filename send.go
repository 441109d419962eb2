package polite

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"time"
)

// sendAndLearn sends v in its turn, which ends even if the base panics.
func (t *Transport) sendAndLearn(v *visit, u turn) (resp *http.Response, err error) {
	t.counters.sent[u.host.stripe].Add(1)
	if u.holding {
		return (&pacedSend{t: t, visit: *v, turn: u}).run()
	}
	defer func() { t.learn(v, &u, outcome{resp: resp}) }()
	return t.pass(t.withUserAgent(v.req))
}

// learn ends a turn, and tells the fleet and the user what came of it.
func (t *Transport) learn(v *visit, u *turn, o outcome) {
	pause, gap := u.end(o)
	if pause > 0 {
		t.sharePause(v.queue, pause)
	}
	u.claim.release(gap)
	u.claim.settle() // the process may exit once we return
	if v.waited > 0 {
		t.reportWait(v)
	}
	if pause > 0 {
		t.reportPause(v, o.resp.StatusCode, pause)
	}
}

// pass sends req through the base, within Options.Timeout.
func (t *Transport) pass(req *http.Request) (*http.Response, error) {
	if t.opts.Timeout <= 0 {
		return t.base.RoundTrip(req)
	}
	return startTimeout(req.Context(), t.opts.Timeout).roundTrip(t.base, req, nil)
}

func (t *Transport) withUserAgent(req *http.Request) *http.Request {
	if ua := req.Header["User-Agent"]; t.opts.UserAgent == "" || len(ua) == 1 && ua[0] == t.opts.UserAgent {
		return req
	}
	clone := *req
	clone.Header = make(http.Header, len(req.Header)+1)
	maps.Copy(clone.Header, req.Header)
	maps.DeleteFunc(clone.Header, func(name string, _ []string) bool { return strings.EqualFold(name, "User-Agent") })
	clone.Header["User-Agent"] = []string{t.opts.UserAgent}
	return &clone
}

// A pacedSend follows a request through the base with trace hooks, so that the
// next gap counts from when it really went out, however long the dial took.
type pacedSend struct {
	t       *Transport
	timeout *timeout

	mu    sync.Mutex // guards the fields below
	visit visit
	turn  turn
	stage stage
}

type stage uint8

const (
	stageUnknown stage = iota // the base may fire no hooks
	stageDialing
	stageConnected
	stageWritten
	stageQueued // again, or refused there
	stageReturned
)

func (s *pacedSend) run() (resp *http.Response, err error) {
	req := s.visit.req
	s.timeout = startTimeout(req.Context(), s.t.opts.Timeout)
	defer func() {
		s.mu.Lock()
		abandoned := err != nil && s.visit.cancelled() != nil
		o := outcome{resp, abandoned, abandoned && s.stage == stageDialing}
		s.stage = stageReturned
		v := s.visit
		s.mu.Unlock()
		s.t.learn(&v, &s.turn, o)
	}()
	trace := &httptrace.ClientTrace{GetConn: s.getConn, GotConn: s.gotConn, WroteHeaders: s.wroteHeaders}
	return s.timeout.roundTrip(s.t.base, s.t.withUserAgent(req), trace)
}

func (s *pacedSend) getConn(string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage = max(s.stage, stageDialing)
}

func (s *pacedSend) wroteHeaders() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage = max(s.stage, stageWritten)
	s.turn.wrote()
}

// gotConn is the last hook before a write, and the only one that may block.
// The request needs a new turn if its claim in the Store has lapsed during the
// dial, or if net/http is silently sending it again after a connection died.
func (s *pacedSend) gotConn(info httptrace.GotConnInfo) {
	s.mu.Lock()
	s.stage = max(s.stage, stageConnected)
	stage := s.stage
	requeue := stage == stageWritten || stage == stageConnected && s.turn.claim.hasLapsed()
	if requeue {
		s.stage = stageQueued
	}
	s.mu.Unlock()

	if requeue {
		if err := s.requeue(stage != stageWritten); err != nil {
			s.timeout.cancel(err)
		}
	}
	// HTTP/1 would write even a cancelled request.
	if (requeue || stage == stageQueued) && s.timeout.ctx.Err() != nil && info.Conn != nil {
		_ = info.Conn.Close()
	}
}

// requeue swaps the request's turn for the next one.
func (s *pacedSend) requeue(unsent bool) error {
	s.timeout.stop()
	defer s.timeout.restart()
	s.mu.Lock()
	v := s.visit
	_, gap := s.turn.end(outcome{abandoned: true, unsent: unsent})
	s.turn.claim.release(gap)
	s.mu.Unlock()

	v.now = time.Now()
	v.req = v.req.WithContext(context.WithValue(v.req.Context(), noWaitKey{}, nil))
	h := s.t.scheduler.lock(v.queue)
	w := h.enqueue(&v, v.patience(), true)
	h.mu.Unlock()
	next, err := s.t.waitInQueue(&v, h, w)
	if err != nil {
		s.t.reportRefusal(&v, err)
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stage == stageReturned { // a base that gave up on this try
		next.end(outcome{abandoned: true, unsent: true})
		next.claim.release(0)
		return context.Canceled
	}
	s.visit, s.turn, s.stage = v, next, stageConnected
	return nil
}
