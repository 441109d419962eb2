package main

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/polite/polite"
	"github.com/polite/polite/examples/internal/demo"
)

// A changingRobots base answers for robots.txt itself, so that the first page has to dial.
type changingRobots struct {
	http.RoundTripper
	text atomic.Pointer[string]
}

func (b *changingRobots) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path != "/robots.txt" {
		return b.RoundTripper.RoundTrip(req)
	}
	return &http.Response{StatusCode: 200, Body: io.NopCloser(strings.NewReader(*b.text.Load()))}, nil
}

func TestBanDuringTheDialSparesTheConnection(t *testing.T) {
	site := &demo.Site{}
	url, quicBase, stop, err := serve(site)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	base := &changingRobots{RoundTripper: quicBase}
	base.text.Store(new("User-agent: *\nCrawl-delay: 0.01"))
	transport := polite.NewTransport(base, polite.Options{UserAgent: demo.UserAgent, CacheTTL: 1})
	var dials atomic.Int32
	quicBase.Dial = func(ctx context.Context, addr string, tlsConfig *tls.Config, config *quic.Config) (*quic.Conn, error) {
		dials.Add(1)
		base.text.Store(new("User-agent: *\nCrawl-delay: 0.01\nDisallow: /cart"))
		_ = transport.Check(ctx, url)
		return quic.DialAddrEarly(ctx, addr, tlsConfig, config)
	}

	client := &http.Client{Transport: transport}
	banned, allowed := demo.Get(t.Context(), client, url+"/cart"), demo.Get(t.Context(), client, url+"/about")
	if r := site.Report(); !errors.Is(banned, polite.ErrDisallowed) || allowed != nil || r.Pages != 1 || dials.Load() != 1 {
		t.Errorf("got %v and %v after %d dials, and the server saw %v", banned, allowed, dials.Load(), r)
	}
}
