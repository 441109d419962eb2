package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// stallLimit ends a request that has gone silent. A long download that keeps coming may take its time.
const stallLimit = time.Minute

var errStalled = fmt.Errorf("no data for %v", stallLimit)

// spareConnections is how many connections may be idle when all requests are out.
const spareConnections = 64

// A network is the base transport of the commands that download.
type network struct{ *http.Transport }

// newNetwork returns a network for that many requests at a time.
func newNetwork(requests int) network {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.ResponseHeaderTimeout, t.MaxIdleConnsPerHost, t.MaxIdleConns = stallLimit, 4, 0
	t.DialContext = (&thriftyDialer{dial: t.DialContext, closeIdle: t.CloseIdleConnections, most: int64(requests + spareConnections)}).DialContext
	return network{t}
}

func (n network) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	resp, err := n.Transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	if resp.Request = req; resp.Body == http.NoBody {
		cancel(nil)
	} else {
		resp.Body = watchedBody{resp.Body, ctx, cancel}
	}
	return resp, nil
}

// A watchedBody fails when a Read has waited for stallLimit.
type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func (b watchedBody) Read(p []byte) (int, error) {
	defer time.AfterFunc(stallLimit, func() { b.cancel(errStalled) }).Stop()
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && b.ctx.Err() != nil {
		err = context.Cause(b.ctx)
	}
	return n, err
}

func (b watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
