package proxy

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/polite/polite/internal/lru"
	"github.com/polite/polite/internal/origin"
)

const (
	robotsPath      = "/robots.txt"
	maxRobotsHops   = 10
	redirectTimeout = time.Minute // in which a client must follow
)

// robotsRedirects remembers where clients' own requests for robots.txt were sent next.
// Each redirect lets one request for its target pass as robots.txt does. If the rules
// refused that one, the client's parser would read our 403 as a ban on the whole site.
type robotsRedirects struct{ passes *lru.Table[pass] }

type pass struct {
	count   int // of redirects that have not been followed yet
	hops    int // that led here
	expires time.Time
}

// Evict implements [lru.Value].
func (pass) Evict(time.Time) bool { return true }

func (p pass) isValid() bool { return p.count > 0 && time.Now().Before(p.expires) }

const passBytes = 40

func newRobotsRedirects() *robotsRedirects {
	return &robotsRedirects{lru.NewTable[pass](lru.NewBudget(4 << 20))}
}

// take reports whether req asks for a robots.txt, and after how many redirects. It uses up a pass.
func (r *robotsRedirects) take(req *http.Request) (hops int, isRobots bool) {
	if req.Method != http.MethodGet && req.Method != http.MethodHead {
		return 0, false
	}
	if key := passKey(req.URL); r.passes.Get(key).isValid() {
		r.passes.Update(key, func(p pass) (pass, int) {
			if p.isValid() {
				hops = p.hops
				p.count--
			}
			return p, passBytes
		})
	}
	return hops, hops > 0 || req.URL.Path == robotsPath && req.URL.RawQuery == ""
}

// note gives out a pass if resp redirects a request for robots.txt.
func (r *robotsRedirects) note(req *http.Request, resp *http.Response, hops int) {
	location := resp.Header.Get("Location")
	next, err := req.URL.Parse(location)
	if resp.StatusCode/100 != 3 || location == "" || len(location) > maxHeaderBytes || err != nil || hops >= maxRobotsHops {
		return
	}
	r.passes.Update(passKey(next), func(p pass) (pass, int) {
		if !p.isValid() {
			p.count = 0
		}
		return pass{p.count + 1, hops + 1, time.Now().Add(redirectTimeout)}, passBytes
	})
}

// passKey leaves out the escapes, which clients change when they follow a redirect.
func passKey(u *url.URL) string {
	query, err := url.QueryUnescape(u.RawQuery)
	if err != nil {
		query = u.RawQuery
	}
	return u.Scheme + "://" + origin.Host(u.Scheme, u.Host) + cmp.Or(u.Path, "/") + "?" + query
}

type realURLKey struct{}

// disguised returns req as a request for its site's robots.txt. The Transport applies
// no rule to that, but keeps the host's pauses and limits, as it wouldn't under Skip.
func disguised(req *http.Request) *http.Request {
	out := req.WithContext(context.WithValue(req.Context(), realURLKey{}, req.URL))
	out.URL = &url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host, Path: robotsPath}
	return out
}

// undisguised undoes disguised, below the Transport.
func undisguised(req *http.Request) *http.Request {
	if u, ok := req.Context().Value(realURLKey{}).(*url.URL); ok {
		req = new(*req)
		req.URL = u
	}
	return req
}
