package webtest

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
)

func TestSecondRequestAfterAnAnswerWaitsForATurn(t *testing.T) {
	for _, useHTTP2 := range []bool{false, true} {
		inFakeTime(t, func(w *web) {
			if useHTTP2 {
				w.useHTTP2()
			}
			w.page = sequence(status(401), status(401), status(401), status(401), status(200))
			challenged := baseFunc(func(req *http.Request) (*http.Response, error) {
				for {
					resp, err := w.base.RoundTrip(req)
					if err != nil || resp.StatusCode != 401 {
						return resp, err
					}
					_ = resp.Body.Close()
				}
			})
			c := w.crawlerOn(challenged, polite.Options{MinDelay: 10 * sec, Timeout: sec})
			c.queue(2).finish()
			w.wantPagesAt(0, 10, 20, 30, 40, 50)
		})
	}
}

func TestDumpsOfARequestCostNoTurn(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.dialsTake(0, 3*sec, 0)
		w.crawlerOn(baseFunc(func(req *http.Request) (*http.Response, error) {
			_, _ = httputil.DumpRequestOut(req, false)
			defer func() { _, _ = httputil.DumpRequestOut(req, false) }()
			return w.base.RoundTrip(req)
		}), polite.Options{MinDelay: 10 * sec}).queue(3).finish()
		w.wantPagesAt(3, 13, 23)
		w.wantNow(23 * sec)
	})
}

func TestRequestsOfADialerCostNoTurn(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = after(2*sec, status(200))
		resolver := &http.Client{Transport: w.base.Clone()}
		defer resolver.CloseIdleConnections()
		w.base.DisableKeepAlives = true
		w.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			if httptrace.ContextClientTrace(ctx) != nil {
				_ = do(resolver, request(ctx, "http://dns.test/first"))
				time.AfterFunc(sec, func() { _ = do(resolver, request(context.WithoutCancel(ctx), "http://dns.test/late")) })
			}
			return w.dial(ctx, network, addr)
		}
		w.crawler(polite.Options{MinDelay: 10 * sec}).queue(2).finish()
		w.wantAt("pages", w.pagesOf("a.test"), []float64{2, 14})
	})
}

func TestDialersRequestBehindAProxyIsNoReplay(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = after(2*sec, status(200))
		resolver := &http.Client{Transport: w.base.Clone()}
		defer resolver.CloseIdleConnections()
		w.base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test:3128"})
		w.base.DisableKeepAlives = true
		w.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			if httptrace.ContextClientTrace(ctx) != nil {
				time.AfterFunc(sec, func() { _ = do(resolver, request(context.WithoutCancel(ctx), "http://dns.test/late")) })
			}
			return w.dial(ctx, network, addr)
		}
		if err := do(w.crawler(polite.Options{MinDelay: 10 * sec}).Client, post(w.Context(), strings.NewReader("a=1"))); err != nil {
			w.Error(err)
		}
		w.wantAt("POSTs", w.pagesOf("a.test"), []float64{0})
	})
}

// gateway is a base that sends every request to another host. If detach is true, it ignores a cancel.
func (w *web) gateway(detach bool) http.RoundTripper {
	return baseFunc(func(req *http.Request) (*http.Response, error) {
		ctx := req.Context()
		if detach {
			ctx = context.WithoutCancel(ctx)
		}
		req = req.Clone(ctx)
		req.URL.Host, req.Host = "www.a.test", ""
		return w.base.RoundTrip(req)
	})
}

func TestReplayThroughAGatewayTakesATurn(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(hangUp, status(200))
		w.crawlerOn(w.gateway(false), polite.Options{MinDelay: 10 * sec}).want("/", nil)
		w.wantPagesAt(0, 10)
	})
}

func TestGapThroughAGatewayCountsFromTheWrite(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = after(5*sec, status(200))
		w.crawlerOn(w.gateway(false), polite.Options{MinDelay: sec}).queue(3).finish()
		w.wantPagesAt(0, 1, 2)
	})
}

func TestBanDuringTheDialOfAGateway(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.dialsTake(0, 3*sec, 0)
		w.robots = sequence(forAll("Crawl-delay: 1"), forAll("Disallow: /"))
		c := w.crawlerOn(w.gateway(true), polite.Options{UserAgent: "Ours", CacheTTL: sec})
		c.start(func() { c.want("/", polite.ErrDisallowed) })
		time.Sleep(2 * sec)
		_ = c.Check(w.Context(), "http://a.test/")
		c.finish()
		w.wantPagesAt()
	})
}

func TestRedirectThatTheBaseFollowsTakesATurn(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = sequence(status(301, "Location: https://a.test/"), status(200))
		inner := &http.Client{Transport: w.base}
		w.crawlerOn(baseFunc(inner.Do), polite.Options{MinDelay: 10 * sec, Logger: slog.New(slog.DiscardHandler)}).want("/", nil)
		w.wantPagesAt(0, 10)
	})
}

func TestBaseThatFetchesATokenFirstCostsNoTurn(t *testing.T) {
	inFakeTime(t, func(w *web) {
		w.page = after(2*sec, status(200))
		w.crawlerOn(baseFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path != "/robots.txt" {
				_ = do(&http.Client{Transport: w.base}, request(req.Context(), "http://login.test/"))
			}
			return w.base.RoundTrip(req)
		}), polite.Options{MinDelay: 10 * sec}).queue(2).finish()
		w.wantAt("pages", w.pagesOf("a.test"), []float64{2, 14})
	})
}
