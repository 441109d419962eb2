package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
)

var errGivenUp = errors.New("polite: the request has lost its turn")

// A stage is how far a request has come in its turn.
type stage uint8

const (
	stageUnknown   stage = iota // the base may fire no hooks
	stageDialing                // it wants a connection
	stageConnected              // it may be written at any moment
	stageWritten
	stageAnswered
	stageQueued // it is waiting for another turn inside a hook
)

// A try is one call to the base, watched through the hooks of [httptrace].
type try struct {
	send   *Send
	req    *http.Request
	cancel context.CancelCauseFunc
	queued sync.WaitGroup // a hook that is waiting for a turn

	mu        sync.Mutex // guards the fields below, and the calls of Stale and Wrote
	strangers strangers
	stage     stage
	conn      net.Conn // the latest that it was given
	isHTTP1   bool     // its last write was
	stopped   error    // why it may not be written
	returned  bool
}

func newTry(s *Send, req *http.Request) *try {
	t := &try{send: s, strangers: strangers{page: req}}
	var ctx context.Context
	ctx, t.cancel = context.WithCancelCause(req.Context())
	t.req = req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: t.getConn, GotConn: t.gotConn, WroteHeaderField: t.wroteHeaderField,
		WroteHeaders: t.wroteHeaders, GotFirstResponseByte: t.gotFirstResponseByte,
	}))
	return t
}

// run calls the base. The try's context ends with its parent, which is the clock's.
func (t *try) run() (resp *http.Response, err error) {
	defer func() {
		if stopped := t.finish(); stopped != nil && err != nil {
			err = stopped
		}
	}()
	return t.send.Base.RoundTrip(t.req)
}

// finish makes later hooks harmless, and returns why the try was stopped, if it was.
func (t *try) finish() error {
	t.mu.Lock()
	t.returned = true
	t.mu.Unlock()
	t.queued.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stopped
}

func (t *try) hasWritten() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stage >= stageWritten
}

func (t *try) isUnsent() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stage == stageDialing
}

// getConn is where a second request over HTTP/1 waits, since it has no connection yet.
// HTTP/2 calls this hook under a lock that all hosts need, so there the wait is left to gotConn.
func (t *try) getConn(hostPort string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.strangers.isOwnDial(hostPort) || !t.isLive() {
		return
	}
	if t.stage == stageAnswered && t.isHTTP1 && !isInsideDump() {
		t.waitAgain()
	}
	t.stage = max(t.stage, stageDialing)
}

// gotConn is the last hook before a write.
func (t *try) gotConn(info httptrace.GotConnInfo) {
	t.mu.Lock()
	defer t.mu.Unlock()
	isOwn := t.strangers.isOwnConn(info.Conn)
	if isDump(info.Conn) {
		if t.stage == stageDialing {
			t.stage = stageUnknown // That was the dump's dial, so the base may still fire no hooks.
		}
		return
	}
	// Before the write, it does no harm to take a stranger's connection for ours.
	if !isOwn && t.stage >= stageWritten {
		return
	}
	if t.conn = info.Conn; !t.isLive() {
		return
	}
	switch {
	case t.stage == stageAnswered: // The base sends a second request, as in digest authentication.
		t.waitAgain()
	case t.stage == stageWritten || t.send.Turn.Stale(): // The first is net/http's silent replay.
		t.stop(errGivenUp)
	}
	t.stage = max(t.stage, stageConnected)
}

// wroteHeaderField closes the connection of a stopped HTTP/1 try, which is written
// even though it was cancelled. Its head is still in a buffer at this point.
// HTTP/2 and HTTP/3 heed the context, and their connections carry other requests.
// Only this field tells them apart for sure: they call it :authority.
func (t *try) wroteHeaderField(name string, values []string) {
	isHTTP1 := strings.EqualFold(name, "Host")
	if !isHTTP1 && name != ":authority" || len(values) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.strangers.isOwnHost(values[0]) {
		return
	}
	if t.isHTTP1 = isHTTP1; isHTTP1 && t.stopped != nil && t.conn != nil {
		closeNow(t.conn)
	}
}

func (t *try) wroteHeaders() {
	t.mu.Lock()
	defer t.mu.Unlock()
	wasCut := t.stopped != nil && t.isHTTP1
	if t.strangers.isOwnWrite() && !wasCut && !t.returned && t.stage != stageQueued {
		t.stage = stageWritten
		t.send.Turn.Wrote()
	}
}

func (t *try) gotFirstResponseByte() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stage == stageWritten && t.stopped == nil {
		t.stage = stageAnswered
	}
}

// The methods below are called with the lock held.

func (t *try) isLive() bool { return t.stopped == nil && !t.returned && t.stage != stageQueued }

func (t *try) stop(why error) {
	t.stopped = why
	t.cancel(why)
}

// waitAgain waits for another turn inside a hook, and unlocks t meanwhile. A base
// that has had an answer can't be started afresh, since it would lose what it learnt.
func (t *try) waitAgain() {
	t.stage = stageQueued
	t.queued.Add(1)
	defer t.queued.Done()
	t.mu.Unlock()
	err := t.send.again(true)
	t.mu.Lock()
	if t.stage = stageDialing; err != nil {
		t.stop(err)
	}
}

// closeNow doesn't wait to say goodbye, as TLS would.
func closeNow(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}
