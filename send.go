package polite

import (
	"maps"
	"net/http"
	"strings"

	"github.com/polite/polite/internal/pace"
)

// sendAndLearn sends v in its turn, which ends even if the base panics.
func (t *Transport) sendAndLearn(v *visit, u turn) (resp *http.Response, err error) {
	t.counters.sent[u.Stripe()].Add(1)
	if u.IsHolding() {
		return (&pacedSend{t: t, visit: *v, turn: u}).run()
	}
	defer func() { t.learn(v, &u, resp, pace.Outcome{Kind: pace.Broken}) }()
	return t.pass(t.withUserAgent(v.req))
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
