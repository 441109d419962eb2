package wire

import (
	"net/http"
	"sync/atomic"
)

// A Base is the transport below us, and what we have learnt about it.
type Base struct {
	http.RoundTripper
	// It sends requests to other hosts than they name, as a gateway or a mirror does.
	// Its pages would otherwise pass for strangers.
	rewrites atomic.Bool
}

// RoundTrip sends req, and learns from the response where it went.
func (b *Base) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.RoundTripper.RoundTrip(req)
	if resp != nil && resp.Request != nil && resp.Request.URL != nil &&
		resp.Request.Response == req.Response && !sameHost(hostOf(resp.Request), hostOf(req)) {
		b.rewrites.Store(true)
	}
	return resp, err
}
