package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

const (
	maxReadAhead      = 1 << 20
	maxTotalReadAhead = 64 << 20
	bodyTimeout       = time.Minute // for what is read ahead
)

// A bodyBudget bounds the memory of the request bodies that have been read ahead.
type bodyBudget struct{ used atomic.Int64 }

// readAhead reads a small body into memory before its request queues. Only then does net/http
// notice a client that leaves, and only then can the request be sent again on a new connection.
// A body that is too large for itself or for the budget is streamed.
func (b *bodyBudget) readAhead(r *http.Request) (release func(), err error) {
	if r.ContentLength == 0 || r.ContentLength > maxReadAhead {
		return func() {}, nil
	}
	size := r.ContentLength
	if size < 0 {
		size = maxReadAhead
	}
	if b.used.Add(size) > maxTotalReadAhead {
		b.used.Add(-size)
		return func() {}, nil
	}
	head, err := io.ReadAll(io.LimitReader(r.Body, size+1))
	b.used.Add(int64(len(head)) - size)
	release = func() { b.used.Add(-int64(len(head))) }
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		release()
		return nil, errSlowBody
	case err != nil:
		release()
		return nil, badRequest("the request's body can't be read: " + err.Error())
	case int64(len(head)) > size:
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(head), r.Body))
	default:
		r.Body = io.NopCloser(bytes.NewReader(head))
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(head)), nil }
	}
	return release, nil
}
