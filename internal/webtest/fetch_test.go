package webtest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestAnswersToRobotsTxt(t *testing.T) {
	ban := forAll("Disallow: /")
	cut := func(w http.ResponseWriter, r *http.Request) {
		forAll("Allow: /")(w, r)
		_ = http.NewResponseController(w).Flush()
		hangUp(w, r)
	}
	drip := func(w http.ResponseWriter, _ *http.Request) {
		for http.NewResponseController(w).Flush() == nil {
			_, _ = io.WriteString(w, "#")
			time.Sleep(sec)
		}
	}
	for _, try := range []struct {
		name    string
		robots  http.HandlerFunc
		opts    polite.Options
		want    error
		fetches []float64
		took    time.Duration
	}{
		{name: "any type", robots: forAll("Disallow: /", "Content-Type: image/png"), want: polite.ErrDisallowed},
		{name: "any 2xx", robots: reply(203, "User-agent: *\nDisallow: /"), want: polite.ErrDisallowed},
		{name: "the body of a 404", robots: reply(404, "User-agent: *\nDisallow: /")},
		{name: "401", robots: status(401)},
		{name: "401 as a ban", robots: status(401), opts: polite.Options{ForbiddenDisallows: true}, want: polite.ErrDisallowed},
		{name: "410 is no ban", robots: status(410), opts: polite.Options{ForbiddenDisallows: true}},
		{name: "3xx to nowhere", robots: status(302)},
		{name: "3xx to junk", robots: status(302, "Location: http://[")},
		{name: "loop", robots: status(302, "Location: /robots.txt")},
		{name: "304 unasked", robots: status(304), want: polite.ErrUnreachable},
		{name: "5xx", robots: status(500), want: polite.ErrUnreachable, fetches: []float64{0, 1, 3}},
		{name: "5xx allowed", robots: status(500), opts: polite.Options{AllowUnreachable: true}, fetches: []float64{0, 1, 3}},
		{name: "flaps", robots: sequence(status(500), status(429), ban), want: polite.ErrDisallowed, fetches: []float64{0, 1, 3}},
		{name: "short Retry-After", robots: sequence(status(503, "Retry-After: 5"), ban), want: polite.ErrDisallowed, fetches: []float64{0, 5}},
		{name: "long Retry-After", robots: status(503, "Retry-After: 6"), want: polite.ErrUnreachable},
		{name: "hangs up", robots: hangUp, want: polite.ErrUnreachable, fetches: []float64{0, 1, 3}},
		{name: "cut once", robots: sequence(cut, ban), want: polite.ErrDisallowed, fetches: []float64{0, 1}},
		{name: "undecodable", robots: reply(200, "this is no gzip stream", "Content-Encoding: gzip"), want: polite.ErrUnreachable, fetches: []float64{0, 1, 3}},
		{name: "unknown coding", robots: reply(200, "x", "Content-Encoding: br"), want: polite.ErrUnreachable, fetches: []float64{0, 1, 3}},
		{name: "hangs", robots: after(time.Hour, ban), want: polite.ErrUnreachable, took: 30 * sec},
		{name: "drips", robots: drip, want: polite.ErrUnreachable, took: 30 * sec},
		{name: "no time to retry", robots: status(500), opts: polite.Options{RobotsTimeout: 2 * sec}, want: polite.ErrUnreachable, fetches: []float64{0, 1}, took: 2 * sec},
	} {
		t.Run(try.name, func(t *testing.T) {
			inFakeTime(t, func(w *web) {
				if w.robots = try.robots; try.fetches == nil {
					try.fetches = []float64{0}
				}
				c := w.crawler(try.opts)
				c.want("/", try.want)
				c.want("/", try.want) // remembered
				w.wantFetchesAt(try.fetches...)
				w.wantNow(cmp.Or(try.took, time.Duration(try.fetches[len(try.fetches)-1])*sec))
			})
		})
	}
}

func TestErrorsOfTheBase(t *testing.T) {
	for _, try := range []struct {
		err   error
		tries int
	}{
		{&net.OpError{Op: "dial", Err: errors.New("connection refused")}, 3},
		{&net.DNSError{IsTemporary: true}, 3},
		{&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}, 1},
		{&net.OpError{Op: "dial", Err: &net.AddrError{Err: "invalid port", Addr: "99999"}}, 1},
		{&tls.CertificateVerificationError{Err: errors.New("expired")}, 1},
	} {
		inFakeTime(t, func(w *web) {
			tries := 0
			c := w.crawlerOn(baseFunc(func(*http.Request) (*http.Response, error) { tries++; return nil, try.err }), polite.Options{})
			c.want("/", polite.ErrUnreachable)
			if c.want("/", try.err); tries != try.tries {
				w.Errorf("%v: %d tries, want %d", try.err, tries, try.tries)
			}
		})
	}
}

func TestBasePanicsDuringTheFetch(t *testing.T) {
	inFakeTime(t, func(w *web) {
		err := w.crawlerOn(baseFunc(func(*http.Request) (*http.Response, error) { panic("boom") }), polite.Options{}).get(w.Context(), "/")
		if !errors.Is(err, polite.ErrUnreachable) || !strings.Contains(err.Error(), "panicked: boom") {
			w.Errorf("got %v", err)
		}
	})
}

func TestRefusalBelowUsIsNotOurs(t *testing.T) {
	inFakeTime(t, func(w *web) {
		base := baseFunc(func(*http.Request) (*http.Response, error) { return nil, &polite.DisallowedError{} })
		if err := w.crawlerOn(base, polite.Options{}).get(w.Context(), "/"); !errors.Is(err, polite.ErrUnreachable) || errors.Is(err, polite.ErrDisallowed) {
			w.Errorf("got %v", err)
		}
	})
}

func TestTenRedirectsAreFollowed(t *testing.T) {
	for hops, want := range map[int]error{10: polite.ErrDisallowed, 11: nil} {
		inFakeTime(t, func(w *web) {
			w.robots = sequence(status(301, "Location: https://b.test/1"), forAll(""))
			w.page = func(rw http.ResponseWriter, r *http.Request) {
				if n, err := strconv.Atoi(r.URL.Path[1:]); n == hops {
					forAll("Disallow: /x")(rw, r)
				} else if err == nil {
					status(307, fmt.Sprint("Location: /", n+1))(rw, r)
				}
			}
			c := w.crawler(polite.Options{})
			c.want("/x", want)
			c.want("https://b.test/x", nil) // the rules bind only the origin that was asked
		})
	}
}

func TestRedirectInwardIsNotFollowed(t *testing.T) {
	for from, want := range map[string]error{"http://a.test/x": nil, "http://localhost/x": polite.ErrDisallowed} {
		inFakeTime(t, func(w *web) { // which dials no socket, whatever the address
			w.robots = sequence(status(302, "Location: http://127.0.0.1/robots.txt"), forAll("Disallow: /"))
			w.crawler(polite.Options{}).want(from, want)
		})
	}
}

func TestFetchTakesOnlyTheUserAgent(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = forAll("Disallow: /")
		ctx := httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{GetConn: func(string) { w.Error("the request's hook fired") }})
		req := request(ctx, "http://ann:secret@a.test/")
		req.Header = http.Header{"Cookie": {"a=1"}, "User-Agent": {"Mine/1"}}
		_ = do(w.crawler(polite.Options{}).Client, req)
		if got := fmt.Sprint(w.fetches()[0].Header); got != "map[Accept:[text/plain, */*;q=0.8] Accept-Encoding:[gzip] User-Agent:[Mine/1]]" {
			w.Errorf("the fetch had %s", got)
		}
	})
}

func TestErrorPageIsReadOnlyToSaveTheConnection(t *testing.T) {
	endless := func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(404)
		_ = http.NewResponseController(w).Flush()
		time.Sleep(time.Hour)
	}
	for wantDials, robots := range map[int]http.HandlerFunc{1: http.NotFound, 2: endless} {
		inFakeTime(t, func(w *web) {
			dials := 0
			w.robots, w.dialDelay = robots, func() time.Duration { dials++; return 0 }
			if w.crawler(polite.Options{}).want("/", nil); dials != wantDials || w.now() > 100*ms {
				w.Errorf("%d dials in %v, want %d", dials, w.now(), wantDials)
			}
		})
	}
}
