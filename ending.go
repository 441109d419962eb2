package polite

import (
	"net/http"
	"strings"

	"github.com/polite/polite/internal/header"
	"github.com/polite/polite/internal/pace"
)

// An ending is how a call to the base ended. If both resp and err are nil, it panicked.
type ending struct {
	resp   *http.Response
	err    error
	unsent bool // for certain
}

// wasRedirected reports whether the base has followed a redirect by itself.
func (e *ending) wasRedirected(v *visit) bool {
	return e.resp != nil && e.resp.Request != nil && e.resp.Request.Response != nil && e.resp.Request.Response != v.req.Response
}

// failure says whose fault it is that there was no answer.
func (e *ending) failure(v *visit) pace.Kind {
	switch {
	case e.err == nil || isRefusal(e.err) || v.cancelled() != nil:
		return givenUp(!e.unsent)
	case strings.HasPrefix(e.err.Error(), "net/http: invalid "): // The caller's header or method was refused, with an error of no type.
		return pace.Unsent
	}
	return pace.Broken
}

// readAnswer notes what a response's status says about the pace, and the headers that go with that.
func readAnswer(o *pace.Outcome, resp *http.Response) {
	status := resp.StatusCode
	if o.Kind = pace.Answered; status < 300 {
		return
	}
	switch o.RetryAfter = header.RetryAfter(resp.Header); {
	case isBusy(status):
		o.Kind, o.BareReset = pace.Busy, header.BareReset(resp.Header)
	case status >= 500 || status == http.StatusRequestTimeout:
		o.Kind = pace.Failed
	}
}

// isBusy knows the numbers that some servers use in place of 429 and 503.
func isBusy(status int) bool {
	switch status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, 420, 430, 509, 529:
		return true
	}
	return false
}

func givenUp(sent bool) pace.Kind {
	if sent {
		return pace.Abandoned
	}
	return pace.Unsent
}
