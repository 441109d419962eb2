package polite

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/polite/polite/internal/origin"
	"github.com/polite/polite/match"
)

const (
	maxRobotsTries     = 3
	maxRobotsRetryWait = 5 * time.Second
)

// A fetcher runs one fetch of one robots.txt, with its retries and redirects.
type fetcher struct {
	t         *Transport
	source    source
	userAgent string
	queue     string

	validators validators // of the copy that is being refreshed
	last       answer     // to the latest try
	event      *Event     // what to report, once a fetch has ended
}

// An answer is the outcome of one try.
type answer struct {
	goodCopy
	retryAfter time.Duration
	err        error
}

func (a *answer) failed() bool {
	_, temporary := match.ForStatus(a.status)
	return temporary || a.err != nil
}

// fetch asks the site, and returns the record that follows old.
func (f *fetcher) fetch(ctx context.Context, old record) record {
	start := time.Now()
	f.validators = old.validators
	a := f.tryUntilAnswered(ctx)
	now := time.Now()
	f.event = &Event{Kind: EventFetched, Host: f.queue, URL: f.source.robotsURL().String(), StatusCode: a.status, Duration: now.Sub(start)}

	if a.status == http.StatusNotModified && old.status == 0 {
		a.err = errors.New("status 304, though we have no copy")
	}
	switch {
	case a.failed():
		rec := old.failed(a, now)
		f.event.Kind, f.event.Err = EventRefreshFailed, rec.failure.asError(f.event.URL)
		return rec
	case a.status == http.StatusNotModified:
		old.fetched, old.lifetime = now, cmp.Or(a.lifetime, old.lifetime)
		return record{goodCopy: old.goodCopy}
	}
	a.fetched = now
	return record{goodCopy: a.goodCopy}
}

func (f *fetcher) tryUntilAnswered(ctx context.Context) (a answer) {
	// No caller's stack is there to take a panic, so it would end the process.
	defer func() {
		if p := recover(); p != nil {
			a = answer{err: fmt.Errorf("the base transport panicked: %v", p)}
		}
	}()
	u := f.source.robotsURL()
	u.Host = cmp.Or(f.source.via, u.Host)
	req := &retryablehttp.Request{Request: (&http.Request{
		Method: http.MethodGet, URL: u, Host: f.source.host, Header: http.Header{"User-Agent": {f.userAgent}},
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}).WithContext(ctx)}
	client := retryablehttp.Client{
		// The fetcher hides the base's CloseIdleConnections, which retryablehttp calls after every failure.
		HTTPClient:   &http.Client{Transport: f, CheckRedirect: origin.CheckRobotsRedirect},
		RetryMax:     maxRobotsTries - 1,
		CheckRetry:   f.checkRetry,
		PrepareRetry: f.checkPause,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		Backoff: func(_, _ time.Duration, try int, _ *http.Response) time.Duration {
			return max(time.Second<<try, f.last.retryAfter)
		},
	}
	_, _ = client.Do(req) //nolint:bodyclose // checkRetry has read and closed each answer
	return f.last
}

// checkRetry reads each answer whole, so that a cut body is retried too.
func (f *fetcher) checkRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if err == nil {
		f.last = readAnswer(ctx, resp, f.t.opts.MaxRobotsBytes)
	} else {
		f.last = answer{err: err}
	}
	switch a := &f.last; {
	case a.err != nil && ctx.Err() != nil:
		a.err = fmt.Errorf("no whole answer within %v: %w", f.t.opts.RobotsTimeout, ctx.Err())
	case isRefusal(a.err):
		a.err = errors.New(a.err.Error()) // from a Transport below; ours must match one sentinel only
	}
	return f.last.failed() && ctx.Err() == nil && f.last.retryAfter <= maxRobotsRetryWait && !isLasting(err), nil
}

// checkPause gives up the tries that are left if the host has asked for a pause since the first.
func (f *fetcher) checkPause(*http.Request) error {
	if time.Now().Before(f.t.scheduler.pausedUntil(f.queue)) {
		return errHostPaused
	}
	return nil
}

// isLasting reports whether err would only happen again.
func isLasting(err error) bool {
	dns, isDNS := errors.AsType[*net.DNSError](err)
	return isDNS && dns.IsNotFound || isA[*tls.CertificateVerificationError](err) ||
		isA[x509.UnknownAuthorityError](err) || isA[x509.HostnameError](err) || isA[x509.CertificateInvalidError](err)
}

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// RoundTrip sends one hop of the fetch through the base.
func (f *fetcher) RoundTrip(req *http.Request) (*http.Response, error) {
	if v := f.validators; v.location == req.URL.String() {
		req = req.Clone(req.Context())
		if v.etag != "" {
			req.Header.Set("If-None-Match", v.etag)
		}
		if v.lastModified != "" {
			req.Header.Set("If-Modified-Since", v.lastModified)
		}
	}
	resp, err := f.t.base.RoundTrip(req)
	if err != nil || resp == nil {
		return nil, err
	}
	resp.Request = req
	if _, err := url.Parse(resp.Header.Get("Location")); err != nil {
		resp.Header.Del("Location") // a redirect that leads nowhere, not a network error
	}
	return resp, nil
}
