package polite

import (
	"net/http"
	"net/http/httptrace"
	"sync"

	"github.com/polite/polite/internal/pace"
)

// A pacedSend follows a request through the base with trace hooks, so that the
// next gap counts from when it really went out, however long the dial took.
type pacedSend struct {
	t       *Transport
	timeout *timeout

	mu      sync.Mutex // guards the fields below
	visit   visit
	turn    turn
	stage   stage
	isHTTP1 bool // the last write was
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
		o := pace.Outcome{Kind: pace.Broken}
		if err != nil && s.visit.cancelled() != nil {
			if o.Kind = pace.Abandoned; s.stage == stageDialing {
				o.Kind = pace.Unsent
			}
		}
		s.stage = stageReturned
		v := s.visit
		s.mu.Unlock()
		s.t.learn(&v, &s.turn, resp, o)
	}()
	trace := &httptrace.ClientTrace{GetConn: s.getConn, GotConn: s.gotConn, WroteHeaderField: s.wroteHeaderField, WroteHeaders: s.wroteHeaders}
	return s.timeout.roundTrip(s.t.base, s.t.withUserAgent(req), trace)
}

// getConn is where a request waits if net/http is silently sending it again
// after a connection died. HTTP/2 may call it under a lock that all hosts
// need, so there the wait is left to gotConn.
func (s *pacedSend) getConn(string) {
	s.mu.Lock()
	s.stage = max(s.stage, stageDialing)
	isReplay := s.stage == stageWritten && s.isHTTP1
	s.mu.Unlock()
	if isReplay {
		s.requeue()
	}
}

// gotConn is the last hook that may block before a write.
func (s *pacedSend) gotConn(info httptrace.GotConnInfo) {
	s.mu.Lock()
	s.stage = max(s.stage, stageConnected)
	needsTurn := s.stage == stageWritten || s.stage == stageConnected && (s.turn.Stale() || s.turn.lease.HasLapsed())
	s.mu.Unlock()
	if needsTurn {
		s.requeue()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stage = max(s.stage, stageConnected); s.stage == stageQueued && info.Conn != nil {
		_ = info.Conn.Close() // it got no turn, and HTTP/1 would write even a cancelled request
	}
}

func (s *pacedSend) wroteHeaderField(name string, _ []string) {
	if name == "Host" { // which HTTP/2 calls :authority
		s.mu.Lock()
		defer s.mu.Unlock()
		s.isHTTP1 = true
	}
}

func (s *pacedSend) wroteHeaders() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage = max(s.stage, stageWritten)
	if gap, started := s.turn.Wrote(); started {
		s.turn.lease.Release(gap)
	}
}

// requeue swaps the request's turn for the next one, or cancels it with the reason why not.
func (s *pacedSend) requeue() {
	s.timeout.stop()
	defer s.timeout.restart()
	s.mu.Lock()
	v := s.visit
	o := pace.Outcome{Kind: pace.Abandoned}
	if s.stage < stageWritten {
		o.Kind = pace.Unsent
	}
	_, gap := s.turn.End(o)
	s.turn.lease.Release(gap)
	s.stage, s.isHTTP1 = max(s.stage, stageQueued), false
	s.mu.Unlock()

	var next turn
	if err := s.t.waitAgain(&v, &next); err != nil {
		s.t.reportRefusal(&v, err)
		s.timeout.cancel(err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stage == stageReturned { // a base that gave up on this try
		next.End(pace.Outcome{Kind: pace.Unsent})
		next.lease.Release(0)
		return
	}
	s.visit, s.turn, s.stage = v, next, stageDialing
}
