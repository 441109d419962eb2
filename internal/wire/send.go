package wire

import (
	"cmp"
	"net/http"
	"net/http/httptrace"
	"sync"
)

// A Turn is the request's leave to go out.
type Turn interface {
	// Stale reports whether the request may no longer go.
	Stale() bool
	// Wrote says that its headers have just been written.
	Wrote()
	// Again gives the turn up, and waits for the next one.
	Again(sent bool) error
}

// A Send follows a request through the base with trace hooks, so that the
// next gap counts from when it really went out, however long the dial took.
type Send struct {
	Base  http.RoundTripper
	Turn  Turn
	Clock *Clock

	mu      sync.Mutex // guards the fields below
	stage   stage
	isHTTP1 bool // the last write was
	refusal error
}

type stage uint8

const (
	stageUnknown stage = iota // the base may fire no hooks
	stageDialing
	stageConnected
	stageWritten
	stageQueued // again, or refused there
)

// RoundTrip sends req.
func (s *Send) RoundTrip(req *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{GetConn: s.getConn, GotConn: s.gotConn, WroteHeaderField: s.wroteHeaderField, WroteHeaders: s.wroteHeaders}
	resp, err := s.Base.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		resp.Request = req
	}
	return resp, cmp.Or(s.refusal, err)
}

// IsUnsent reports whether the request has certainly not been written in its latest turn.
func (s *Send) IsUnsent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stage == stageDialing
}

// getConn is where a request waits if net/http is silently sending it again
// after a connection died. HTTP/2 may call it under a lock that all hosts
// need, so there the wait is left to gotConn.
func (s *Send) getConn(string) {
	s.mu.Lock()
	s.stage = max(s.stage, stageDialing)
	isReplay := s.stage == stageWritten && s.isHTTP1
	s.mu.Unlock()
	if isReplay {
		s.requeue()
	}
}

// gotConn is the last hook that may block before a write.
func (s *Send) gotConn(info httptrace.GotConnInfo) {
	s.mu.Lock()
	s.stage = max(s.stage, stageConnected)
	needsTurn := s.stage == stageWritten || s.stage == stageConnected && s.Turn.Stale()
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

func (s *Send) wroteHeaderField(name string, _ []string) {
	if name == "Host" { // which HTTP/2 calls :authority
		s.mu.Lock()
		defer s.mu.Unlock()
		s.isHTTP1 = true
	}
}

func (s *Send) wroteHeaders() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stage != stageQueued {
		s.stage = stageWritten
		s.Turn.Wrote()
	}
}

// requeue swaps the request's turn for the next one, or cancels it with the reason why not.
func (s *Send) requeue() {
	s.Clock.Stop()
	defer s.Clock.Resume()
	s.mu.Lock()
	sent := s.stage >= stageWritten
	s.stage, s.isHTTP1 = stageQueued, false
	s.mu.Unlock()
	err := s.Turn.Again(sent)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal = err; err != nil {
		s.Clock.cancel(err)
	} else {
		s.stage = stageDialing
	}
}
