// Package wire sends one request through the base transport. It keeps the time
// limit, and watches with trace hooks when the request really goes out.
package wire

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// A Clock is the context and the time limit of one request and its body. Unlike
// a deadline, it can be stopped while the request waits for something else.
// A nil Clock has no limit.
type Clock struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex  // guards the fields below
	timer   *time.Timer // nil if there is no limit
	left    time.Duration
	since   time.Time // when left was measured
	stopped bool      // by Stop, with time left
}

// Start starts a Clock. A limit that isn't positive is none.
func Start(parent context.Context, limit time.Duration) *Clock {
	c := &Clock{left: limit}
	c.ctx, c.cancel = context.WithCancelCause(parent)
	if limit > 0 {
		c.since, c.timer = time.Now(), time.AfterFunc(limit, func() { c.cancel(context.DeadlineExceeded) })
	}
	return c
}

// Context returns a context that ends when the time is up, with [context.DeadlineExceeded] as its cause.
func (c *Clock) Context() context.Context { return c.ctx }

// Stop stops the clock until Resume.
func (c *Clock) Stop() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil && c.timer.Stop() {
		c.left, c.stopped = c.left-time.Since(c.since), true
	}
}

// Resume lets a stopped clock run on.
func (c *Clock) Resume() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped && c.ctx.Err() == nil {
		c.since, c.stopped = time.Now(), false
		c.timer.Reset(c.left)
	}
}

// Resumed returns when a clock with a limit last began to run.
func (c *Clock) Resumed() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.since
}

// End ends the context.
func (c *Clock) End() {
	c.Stop()
	c.cancel(nil)
}

// RoundTrip sends req through base. The clock runs on until the response's body has ended.
func (c *Clock) RoundTrip(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	if c == nil {
		return base.RoundTrip(req)
	}
	resp, err := base.RoundTrip(req.WithContext(c.ctx))
	if err != nil || resp == nil {
		defer c.End()
		return nil, c.explain(err)
	}
	if resp.Request != nil { // The base may have cloned it, and our context ends with the body.
		resp.Request = resp.Request.WithContext(req.Context())
	}
	if HasBody(resp) {
		resp.Body = &timedBody{resp.Body, c}
	} else {
		c.End()
	}
	return resp, nil
}

// explain gives a time-out one error, however the base has worded it.
func (c *Clock) explain(err error) error {
	if context.Cause(c.ctx) == context.DeadlineExceeded { //nolint:errorlint // the very value that the timer sets
		return context.DeadlineExceeded
	}
	return err
}

// HasBody reports whether resp has a body that may be wrapped. After a 101 the
// body is the caller's connection, and must stay writable.
func HasBody(resp *http.Response) bool {
	return resp.Body != nil && resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols
}

type timedBody struct {
	io.ReadCloser
	clock *Clock
}

func (b *timedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.clock.Stop()
	} else if err != nil {
		err = b.clock.explain(err)
	}
	return n, err
}

func (b *timedBody) Close() error {
	defer b.clock.End()
	return b.ReadCloser.Close()
}
