package webtest

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/polite/polite"
)

func (w *web) retryingClient() *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.Logger, c.HTTPClient = nil, &http.Client{Transport: w.base, Timeout: 4 * sec}
	return c
}

func TestEachTryAndHopOfARetryingClientIsCheckedAndPaced(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.robots = forAll("Crawl-delay: 10\nDisallow: /no")
		w.page = sequence(status(500), after(time.Hour, status(200)), status(429, "Retry-After: 25"), status(302, "Location: /no"))
		retrying := w.retryingClient()
		retrying.ErrorHandler = func(*http.Response, error, int) (*http.Response, error) { return nil, io.EOF }
		body := &closeCounter{Reader: strings.NewReader("a=1")}
		req := post(w.Context(), body)
		resp, err := polite.NewTransport(retrying.StandardClient().Transport, polite.Options{}).RoundTrip(req)          //nolint:bodyclose // there is none
		if _, isBare := err.(*polite.DisallowedError); resp != nil || !isBare || body.closes != 1 || req.Body != body { //nolint:errorlint // as without retries
			w.Errorf("got %#v, and %d closes", err, body.closes)
		}
		if w.wantPagesAt(0, 10, 20, 45); retrying.HTTPClient.Transport != w.base || retrying.HTTPClient.Timeout != 4*sec {
			w.Error("the user's client was changed")
		}
	})
}

func TestRetryingClientSitsOutNoLongPause(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = status(503, "Retry-After: 9000")
		w.wantThrottled(do(polite.Wrap(w.retryingClient().StandardClient(), polite.Options{}), request(w.Context(), "/")), polite.ReasonPause, 9000*sec)
		bad := polite.Options{Hosts: map[string]polite.HostOptions{"": {}}}
		if err := do(polite.Wrap(w.retryingClient().StandardClient(), bad), request(w.Context(), "/")); err == nil {
			w.Error("a bad option was ignored")
		}
		w.wantNow(sec)
	})
}

func TestBaseThatFollowsRedirectsEarnsOneWarning(t *testing.T) {
	for base, want := range map[string]int{"plain": 0, "client": 1} {
		inFakeTime(t, func(w *web) {
			w.page = sequence(status(302, "Location: /a"), status(200), status(302, "Location: /b"), status(200))
			var log strings.Builder
			bases := map[string]http.RoundTripper{"plain": w.base, "client": baseFunc((&http.Client{Transport: w.base}).Do)}
			c := w.crawlerOn(bases[base], polite.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
			c.want("/", nil)
			if c.want("/", nil); strings.Count(log.String(), "follows redirects by itself") != want {
				w.Errorf("%s: the log is %q", base, &log)
			}
		})
	}
}

func TestRetryingClientObeysRetryAfterForSkippedRequests(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(status(429, "Retry-After: 60"), status(200))
		c := polite.Wrap(w.retryingClient().StandardClient(), polite.Options{Skip: func(*http.Request) bool { return true }})
		if err := do(c, request(w.Context(), "/")); err != nil {
			w.Error(err)
		}
		w.wantPagesAt(0, 60)
	})
}
