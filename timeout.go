package polite

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"time"
)

// A timeout is the context of one request and its body. Unlike a deadline, it
// can be stopped while the request is back in the queue.
type timeout struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	length time.Duration
	timer  *time.Timer // nil if there is no limit
}

func startTimeout(parent context.Context, length time.Duration) *timeout {
	t := &timeout{length: length}
	t.ctx, t.cancel = context.WithCancelCause(parent)
	if length > 0 {
		t.timer = time.AfterFunc(length, func() { t.cancel(context.DeadlineExceeded) })
	}
	return t
}

func (t *timeout) stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}

func (t *timeout) restart() {
	if t.timer != nil {
		t.timer.Reset(t.length)
	}
}

func (t *timeout) end() {
	t.stop()
	t.cancel(nil)
}

// explain replaces an error that we brought about with our reason for it.
func (t *timeout) explain(err error) error {
	if cause := context.Cause(t.ctx); cause == context.DeadlineExceeded || isRefusal(cause) { //nolint:errorlint // the very value that the timer sets
		return cause
	}
	return err
}

// roundTrip sends req through base, with the trace hooks if there are any.
func (t *timeout) roundTrip(base http.RoundTripper, req *http.Request, trace *httptrace.ClientTrace) (*http.Response, error) {
	ctx := t.ctx
	if trace != nil {
		ctx = httptrace.WithClientTrace(ctx, trace)
	}
	sent := req.WithContext(ctx)
	resp, err := base.RoundTrip(sent)
	if err != nil || resp == nil {
		defer t.end()
		return nil, t.explain(err)
	}
	if resp.Request == sent {
		resp.Request = req // whose context doesn't end with the body
	}
	// After a 101 the body is the caller's connection, and must stay writable.
	if resp.Body == nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		t.end()
	} else {
		resp.Body = &timedBody{resp.Body, t}
	}
	return resp, nil
}

type timedBody struct {
	io.ReadCloser
	timeout *timeout
}

func (b *timedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.timeout.stop()
	} else if err != nil {
		err = b.timeout.explain(err)
	}
	return n, err
}

func (b *timedBody) Close() error {
	defer b.timeout.end()
	return b.ReadCloser.Close()
}
