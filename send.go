package polite

import (
	"maps"
	"net/http"
	"strings"
)

// sendAndLearn sends v in its turn, which ends even if the base panics.
func (t *Transport) sendAndLearn(v *visit, u turn) (resp *http.Response, err error) {
	t.counters.sent[u.host.stripe].Add(1)
	if u.holding {
		return (&pacedSend{t: t, visit: *v, turn: u}).run()
	}
	defer func() { t.learn(v, &u, outcome{resp: resp}) }()
	return t.pass(t.withUserAgent(v.req))
}

// learn ends a turn, and tells the fleet and the user what came of it.
func (t *Transport) learn(v *visit, u *turn, o outcome) {
	pause, gap := u.end(o)
	if pause > 0 {
		t.fleet.Pause(v.queue, pause)
	}
	u.claim.Release(gap)
	u.claim.Settle() // the process may exit once we return
	if v.waited > 0 {
		t.reportWait(v)
	}
	if pause > 0 {
		t.reportPause(v, o.resp.StatusCode, pause)
	}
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
